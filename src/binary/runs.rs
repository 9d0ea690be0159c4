//! Arrays of numbers, packed without a tag for each.

use std::cell::RefCell;

use super::{Column, Input, Output, Spread, Tables, tag};

/// Shorter arrays are not worth a second look.
pub const MIN_REPACKED: usize = 8;

/// Writes a run of `len` numbers, given as their bits. Returns false if `numbers` had another length.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn write(out: &mut Output, element: u8, len: usize, numbers: impl Iterator<Item = u64>) -> bool {
    let width = tag::width(element).unwrap_or(8);
    header(out, element, len);
    // One slot more than there should be numbers. Only a single loop over both gets vectorised.
    let slots = out.room(len.saturating_add(1).saturating_mul(width)).chunks_exact_mut(width);
    let mut filled = 0;
    for (slot, bits) in slots.zip(numbers) {
        slot.copy_from_slice(&bits.to_le_bytes()[..width]);
        filled += 1;
    }
    out.advance(len * width);
    filled == len
}

#[inline]
fn header(out: &mut Output, element: u8, len: usize) {
    out.number(tag::RUN, element.into(), 1);
    out.varint(len as u64);
}

/// Turns the array at `start`, whose `len` elements lie at `body`, into a run if that loses nothing.
/// This catches numbers that the writer cannot see by their type: in newtypes, in tuples, or erased.
pub fn repack(out: &mut Output, start: usize, body: usize, len: usize, compact: bool) -> bool {
    let Some(&first) = out.written().get(body) else { return false };
    let is_narrow = compact && (first == tag::U24 || tag::SMALL_INTEGERS.number(first).is_some());
    if tag::width(first).is_none() && !is_narrow {
        return false;
    }
    let run = same_width(&out.written()[body..], len)
        .or_else(|| compact.then(|| mixed_widths(&out.written()[body..], len, out.len() - start)).flatten());
    run.map(|run| out.replace(start..out.len(), run.written())).is_some()
}

fn same_width(elements: &[u8], len: usize) -> Option<Output> {
    let element = elements[0];
    let width = tag::width(element)?;
    let tagged = elements.chunks_exact(width + 1);
    if elements.len() != len * (width + 1) || !tagged.clone().all(|number| number[0] == element) {
        return None;
    }
    let mut run = Output::default();
    header(&mut run, element, len);
    for (slot, number) in run.append(len * width).chunks_exact_mut(width).zip(tagged) {
        slot.copy_from_slice(&number[1..]);
    }
    Some(run)
}

/// The compact preset gives each integer its own width, so they rarely share a tag.
fn mixed_widths(elements: &[u8], len: usize, limit: usize) -> Option<Output> {
    let tables = RefCell::<Tables>::default();
    let integers = || {
        let mut input = Input::new(elements, &tables);
        (0..len).map_while(move |_| input.narrowed().map(|integer| integer as u64))
    };
    let mut spread = Spread::default();
    if integers().inspect(|&bits| spread.add(bits, true)).count() != len {
        return None;
    }
    let mut run = Output::default();
    write(&mut run, spread.kind(false), len, integers());
    (run.len() < limit).then_some(run)
}

/// Narrows the run of `len` integers at `start`.
pub fn narrow(out: &mut Output, start: usize, element: u8, len: usize) {
    let column = Column { kind: element, offset: 0 };
    let (first, mut narrowed) = (out.len() - len * column.width(), [column]);
    super::narrow(out, first, &[column], &mut narrowed, false);
    out.written_mut()[start + 1] = narrowed[0].kind;
}
