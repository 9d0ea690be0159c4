//! Refusing tuples whose elements would be read from the wrong places.

use serde_derive_internals::ast::{Data, Field, Style};
use syn::{Error, Result};

use crate::model::Model;

pub fn check(model: &Model) -> Result<()> {
    match &model.serde.data {
        _ if model.read_as().is_some()
            || model.serde.attrs.type_into().is_some()
            || model.transparent_field().is_some() =>
        {
            Ok(())
        }
        Data::Struct(Style::Tuple, fields) => check_elements(fields),
        Data::Struct(..) => Ok(()),
        Data::Enum(variants) => {
            let mut tuples = variants.iter().filter(|variant| matches!(variant.style, Style::Tuple));
            tuples.try_for_each(|variant| check_elements(&variant.fields))
        }
    }
}

fn check_elements(fields: &[Field]) -> Result<()> {
    for (index, field) in fields.iter().enumerate() {
        let attrs = &field.attrs;
        let shifts = attrs.skip_serializing() != attrs.skip_deserializing()
            || (attrs.skip_serializing_if().is_some() && !attrs.skip_serializing());
        let is_stored = |later: &Field| !later.attrs.skip_serializing() && !later.attrs.skip_deserializing();
        if shifts && fields[index + 1..].iter().any(is_stored) {
            return Err(Error::new_spanned(
                field.original,
                "elements are stored by position, so the ones after this would load from the wrong places; use \
                 #[serde(skip)], move it to the end, or give the fields names",
            ));
        }
    }
    Ok(())
}
