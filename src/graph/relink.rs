//! Moving links off the stand-ins of immutable values, which cannot be filled in place.
//!
//! A `Weak` in a cell is patched. A bare one, as `new_cyclic` makes, needs everything built a
//! second time inside `new_cyclic`; that also sorts sets again, now that their members are whole.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::planned::{Round, finish_with, read_definition};
use super::table::{Status, loader};
use super::target::{Erased, Ops, Target, WithPointee};
use crate::envelope::Id;
use crate::error::{Error, Result};
use crate::session::{self, Mode};
use crate::stack::with_pointee_stack;
use crate::value::{Value, build};

struct ToValue;

impl WithPointee for ToValue {
    type Output = Result<Value>;

    fn call<T: Serialize + ?Sized>(self, pointee: &T) -> Result<Value> {
        build(pointee)
    }
}

pub(super) fn walk<P: Clone + 'static, K: Target<P>>(pointer: &Erased) -> Result<Value> {
    K::recover(pointer).map_or(Ok(Value::Null), |pointer| K::with_pointee(&pointer, ToValue)?)
}

/// While patching: the finished pointer that takes the place of `stand_in`.
pub(super) fn finished<P: Clone + 'static, K: Target<P>>(stand_in: &P) -> Option<P> {
    loader(|loader| loader.pointer::<P, K>(*loader.patches.get(&K::address(stand_in))?))
}

/// Gives a pointer that a migration step returned an id, so that a further step can carry it.
pub(super) fn adopt<P: Clone + 'static, K: Target<P>>(pointer: &P) -> u64 {
    let erased = K::erase(pointer.clone());
    loader(|loader| {
        let mut unused =
            (0..u64::MAX - loader.adopted).rev().filter(|&id| loader.find(&Id::Number(id)).is_none());
        let id = unused.next().unwrap_or_default();
        loader.adopted = u64::MAX - id;
        let node = loader.node(&Id::Number(id));
        loader.hold(node, Ops::of::<P, K>(), erased);
        loader.nodes[node].status = Status::Done;
        id
    })
}

fn ops_of(node: usize) -> Result<&'static Ops> {
    loader(|loader| loader.nodes[node].ops.ok_or_else(|| loader.nodes[node].id.undefined()))
}

/// Of these replaced pointers, the ones that still have weak links: their nodes, by address.
fn linked_weakly(replaced: &[(usize, u32)]) -> HashMap<usize, usize> {
    loader(|loader| {
        let linked = replaced.iter().filter_map(|&(node, held)| {
            let (ops, old) = (loader.nodes[node].ops?, loader.held[held as usize].as_ref()?);
            ((ops.weak_count)(old) > 0).then(|| ((ops.address)(old), node))
        });
        linked.collect()
    })
}

/// Moves the weak links in the cells inside `nodes` to the current pointers of `targets`.
fn patch(nodes: &[usize], targets: &HashMap<usize, usize>) -> Result<()> {
    loader(|loader| loader.patches.clone_from(targets));
    for &node in nodes.iter().filter(|_| !targets.is_empty()) {
        let (ops, pointer) = (ops_of(node)?, loader(|loader| loader.erased(node).cloned()));
        pointer.map(|pointer| session::in_mode(Mode::Patching, || (ops.walk)(&pointer))).transpose()?;
    }
    Ok(())
}

pub(super) fn finish(round: Round) -> Result<()> {
    if round.replaced.is_empty() && !round.keyed {
        return Ok(());
    }
    patch(&round.finished, &linked_weakly(&round.replaced))?;
    let cyclic: HashSet<usize> = linked_weakly(&round.replaced).into_values().collect();
    if cyclic.is_empty() && !round.keyed {
        return Ok(());
    }
    let reported = session::state(|state| state.report.len());
    let built = build_again(&round.finished, &cyclic);
    let again = session::state(|state| {
        state.report.truncate(reported);
        std::mem::take(&mut state.loader.plan().round)
    });
    built.and_then(|()| patch(&round.finished, &linked_weakly(&again.replaced)))
}

/// Builds `nodes` in order, with the `new_cyclic` of each `cyclic` one around all before it.
fn build_again(nodes: &[usize], cyclic: &HashSet<usize>) -> Result<()> {
    let rest = match nodes.iter().rposition(|node| cyclic.contains(node)) {
        Some(last) => {
            let build = ops_of(nodes[last])?.build_cyclic;
            with_pointee_stack(|| build(nodes[last], &mut || build_again(&nodes[..last], cyclic)))?;
            &nodes[last + 1..]
        }
        None => nodes,
    };
    rest.iter().try_for_each(|&node| (ops_of(node)?.build)(node))
}

pub(super) fn build_cyclic<P: Clone + 'static, K: Target<P>>(
    node: usize,
    first: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    // `new_cyclic` must be given a value even if the read fails.
    let fallback = read_definition::<P, K>(node)?;
    let mut failure = None;
    let pointer = K::cyclic(|weak| {
        loader(|loader| loader.cyclic.insert(node, Box::new(weak.clone())));
        first().and_then(|()| read_definition::<P, K>(node)).unwrap_or_else(|error| {
            failure = Some(error);
            fallback
        })
    });
    loader(|loader| loader.cyclic.remove(&node));
    let pointer = pointer.ok_or_else(|| {
        Error::reference("a Weak that leads back to an unsized value cannot be rebuilt unless it is in a cell; use RefCell<Weak<_>>")
    })?;
    finish_with::<P, K>(node, pointer);
    failure.map_or(Ok(()), Err)
}
