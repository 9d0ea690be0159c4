//! The search for the shortest chain of steps.

use std::collections::BTreeMap;

use super::{StepInfo, StepKind};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub info: StepInfo,
    /// Among the declared steps or, if `added`, among those on the settings.
    pub index: usize,
    pub added: bool,
}

/// The chain from each old version that has one.
#[derive(Clone, Debug)]
pub(crate) struct Routes(Vec<(u32, Vec<Step>)>);

impl Routes {
    /// Among chains of equal length, the one whose first step goes furthest wins. A `with` step
    /// leaves today's type, so only more of them, and `renames` steps, may follow it.
    pub fn to(target: u32, steps: impl Iterator<Item = Step>) -> Self {
        let mut steps: Vec<Step> =
            steps.filter(|step| step.info.from < step.info.to && step.info.to <= target).collect();
        steps.sort_by_key(|step| std::cmp::Reverse((step.info.from, step.info.to)));
        let mut any = BTreeMap::from([(target, Vec::new())]);
        let mut only_with = any.clone();
        for step in steps {
            let kind = step.info.kind;
            let rest = if kind == StepKind::With { &only_with } else { &any }.get(&step.info.to).cloned();
            offer(&mut any, step, rest);
            if !kind.reshapes() {
                let rest = only_with.get(&step.info.to).cloned();
                offer(&mut only_with, step, rest);
            }
        }
        Self(any.into_iter().collect())
    }

    #[inline]
    pub fn from(&self, version: u32) -> Option<&[Step]> {
        self.0.iter().find(|(start, _)| *start == version).map(|(_, route)| &route[..])
    }

    /// The versions that have a chain, rising.
    pub fn starts(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|(start, _)| *start)
    }

    /// The first of each run of versions under `current` that have no chain.
    pub fn gaps(&self, current: u32) -> impl Iterator<Item = u32> {
        let after_each_start = self.starts().map(|start| start.saturating_add(1));
        [1].into_iter()
            .chain(after_each_start)
            .filter(move |&version| version < current && self.from(version).is_none())
    }
}

/// If a chain fails only for its order: its `with` step, and the later one that reshapes the data.
pub(super) fn misplaced_with(
    from: u32,
    to: u32,
    steps: impl Iterator<Item = Step>,
) -> Option<(StepInfo, StepInfo)> {
    let steps: Vec<StepInfo> = steps.map(|step| step.info).collect();
    // An `edit` step may stand anywhere.
    let as_edit = |(index, info): (usize, &StepInfo)| Step {
        info: StepInfo { kind: StepKind::Edit, ..*info },
        index,
        added: false,
    };
    let routes = Routes::to(to, steps.iter().enumerate().map(as_edit));
    let mut chain = routes.from(from)?.iter().map(|step| steps[step.index]);
    Some((chain.find(|step| step.kind == StepKind::With)?, chain.find(|step| step.kind.reshapes())?))
}

/// Keeps the chain of `step` and the `rest`, if it is the shortest so far.
fn offer(best: &mut BTreeMap<u32, Vec<Step>>, step: Step, rest: Option<Vec<Step>>) {
    let Some(mut route) = rest else { return };
    route.insert(0, step);
    if best.get(&step.info.from).is_none_or(|known| route.len() < known.len()) {
        best.insert(step.info.from, route);
    }
}

impl StepKind {
    /// Whether it needs the data before that is read as today's type.
    pub(crate) fn reshapes(self) -> bool {
        matches!(self, Self::Edit | Self::Convert)
    }
}
