//! Deciding which elements of two lists stand for each other, by their hashes.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, capture_diff_slices_deadline};

/// The places of an element in the old list and the new. One that was added or removed has only one.
pub type Pair = (Option<usize>, Option<usize>);

/// Pairs each with the next of its equals, wherever that stands.
pub fn by_identity<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Pair> {
    // Each entry has the first place of its value, and `later` leads from there to the others.
    let (mut first, mut later) = (HashMap::with_capacity(old.len()), vec![None; old.len()]);
    for (at, item) in old.iter().enumerate().rev() {
        later[at] = first.insert(item, Some(at)).flatten();
    }
    let mut is_taken = vec![false; old.len()];
    let mut pairs = Vec::with_capacity(new.len());
    for (at, item) in new.iter().enumerate() {
        let equal = first.get_mut(item).and_then(|next| {
            let equal = (*next)?;
            (*next, is_taken[equal]) = (later[equal], true);
            Some(equal)
        });
        pairs.push((equal, Some(at)));
    }
    pairs.extend((0..old.len()).filter(|&at| !is_taken[at]).map(|at| (Some(at), None)));
    pairs
}

/// Takes what was removed and added for changed, as far as there are as many of each.
pub fn join_leftovers(mut pairs: Vec<Pair>) -> Vec<Pair> {
    let mut removed: VecDeque<_> = pairs.extract_if(.., |(_, new)| new.is_none()).collect();
    for (old, _) in pairs.iter_mut().filter(|(old, _)| old.is_none()) {
        *old = removed.pop_front().and_then(|(old, _)| old);
    }
    pairs.extend(removed);
    pairs
}

/// Pairs in order, with few additions and removals.
pub fn in_order(old: &[u64], new: &[u64]) -> Vec<Pair> {
    // Past this the result is still right, but may be longer than it need be.
    let deadline = Instant::now() + Duration::from_millis(200);
    let mut pairs = Vec::with_capacity(new.len());
    for step in capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline)) {
        let (mut old, mut new) = (step.old_range(), step.new_range());
        pairs.extend((0..old.len().max(new.len())).map(|_| (old.next(), new.next())));
    }
    pairs
}
