//! Numbers keep their digits, and keys their count, on the way through JSON.

use rust_decimal::Decimal;
use scylla_ser::{ErrorKind, from_json, serializable, to_json};
use serde::Deserialize;

#[test]
fn an_f32_in_json_survives_being_read_as_an_f64_first() {
    let mut rng = fastrand::Rng::with_seed(5);
    let random = std::iter::repeat_with(|| f32::from_bits(rng.u32(..))).filter(|number| number.is_finite());
    for number in
        [7.038531e-26, -7.038531e-26, f32::MAX, f32::MIN_POSITIVE].into_iter().chain(random.take(20_000))
    {
        let json = to_json(&number).unwrap();
        assert_eq!((json.parse::<f64>().unwrap() as f32).to_bits(), number.to_bits(), "{json}");
        assert_eq!(from_json::<f32>(&json).unwrap().to_bits(), number.to_bits(), "{json}");
    }
    assert_eq!(to_json(&0.1f32).unwrap(), "0.1");
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |old| _ = old.rename("cost", "price"))]
#[derive(Deserialize, Debug)]
struct Offer {
    price: Decimal,
    #[serde(default)]
    stock: u128,
}

#[test]
fn decimals_and_long_numbers_keep_their_digits_through_an_edit() {
    for digits in ["19.990", "79228162514264337593543950.335", "0.0000000000000000000000000001"] {
        let offer: Offer = from_json(&format!(r#"{{"cost":{digits},"stock":{}}}"#, u128::MAX)).unwrap();
        assert_eq!((offer.price.to_string().as_str(), offer.stock), (digits, u128::MAX));
    }
}

#[test]
fn a_repeated_key_is_an_error_under_an_edit_too() {
    for json in [r#"{"cost":1,"cost":2}"#, r#"{"cost":1,"stock":1,"stock":2}"#] {
        let error = from_json::<Offer>(json).unwrap_err();
        assert!(error.kind() == ErrorKind::Data && error.message().contains("duplicate"), "{json}: {error}");
    }
}
