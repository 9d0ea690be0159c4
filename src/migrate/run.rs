//! Bringing one stored value up to today's version.

use super::claim::{Stored, Subject};
use super::convert::{Argument, Old};
use super::edit::Draft;
use super::marked::{Outcome, Target};
use super::{AddedStep, AddedSteps, Step, StepInfo, StepKind, TypeInfo, load};
use crate::codec::{self, Body, Live, Renames, Terms, unfilled};
use crate::error::{Error, ErrorKind, Result};
use crate::graph;
use crate::limits::Depth;
use crate::read::{LinkMark, Load, Reader};
use crate::report::Happening;
use crate::stack::with_stack_for;

#[cold]
pub(crate) fn unreachable_version(info: &TypeInfo, stored: u64) -> Error {
    let (name, current) = (info.name(), info.version());
    if stored > u64::from(current) {
        let message = format!(
            "{name} is stored at version {stored}, but this build knows only up to version {current}; update the game"
        );
        return Error::new(ErrorKind::NewerVersion, message);
    }
    let message = format!(
        "no migration leads {name} from version {stored} to version {current}; add the missing #[migration] steps"
    );
    Error::new(ErrorKind::Migration, message)
}

/// A value's data, past its markers.
pub struct Source<'r, 'a, 'de> {
    pub(super) reader: &'r mut Reader<'a, 'de>,
    /// If the data is in another format, the reader stands nowhere.
    pub(super) live: Option<Live<'r, 'de>>,
}

impl<'de> Source<'_, '_, 'de> {
    pub(super) fn read_body(&mut self, target: &mut dyn Target<'de>, terms: Terms<'_>) -> Result<()> {
        let Some(live) = &mut self.live else { return load::read_body(self.reader, target, terms) };
        let subject = target.subject();
        let mut build = |variant, input: &mut dyn codec::Input<'de>| target.build(variant, input);
        codec::load_body(*live, self.reader, (subject.body, subject.type_id), terms, &mut build)
    }
}

/// The steps up to the last that reshapes the data, and the rest, which are run on today's type.
#[inline]
pub(super) fn split(route: &[Step]) -> (&[Step], &[Step]) {
    route.split_at(route.iter().rposition(|step| step.info.kind.reshapes()).map_or(0, |last| last + 1))
}

#[inline]
pub(super) fn renames_of(steps: &[Step]) -> Vec<Renames> {
    steps.iter().map(|step| step.info.renames).filter(|pairs| !pairs.is_empty()).collect()
}

/// How far a value has come.
pub(super) enum Stage {
    Stored,
    Draft(Draft),
    Old(Old),
    Today,
}

pub(super) struct Migration<'a> {
    subject: Subject,
    stored: Stored,
    added: Option<&'a AddedSteps>,
    load: &'a Load,
    links_before: LinkMark,
}

impl<'a> Migration<'a> {
    /// Called before any of the value is read.
    pub fn new(subject: Subject, stored: Stored, load: &'a Load) -> Self {
        let (added, links_before) = (subject.added_steps(&load.session), load.loose_links.mark());
        Self { subject, stored, added, load, links_before }
    }

    /// The steps from the stored version.
    pub fn route(&self) -> Result<&'a [Step]> {
        let routes = self.added.map_or_else(|| self.subject.info.routes(), |added| &added.routes);
        let route = u32::try_from(self.stored.version).ok().and_then(|version| routes.from(version));
        route.ok_or_else(|| {
            self.fail(match self.added {
                Some(added) => added.no_route(self.stored.version),
                None => unreachable_version(self.subject.info, self.stored.version),
            })
        })
    }

    /// Every step of the type.
    pub fn steps(&self) -> Vec<Step> {
        self.added.map_or_else(|| self.subject.info.declared_steps().collect(), |added| added.all().collect())
    }

    #[cold]
    pub fn fail(&self, error: Error) -> Error {
        if self.stored.is_named && !self.load.is_cutting() { self.load.session.fatal(error) } else { error }
    }

    #[cold]
    pub fn step_failed(&self, StepInfo { from, to, .. }: StepInfo, cause: &str) -> Error {
        let name = self.subject.info.name();
        let message = format!("cannot migrate {name} from version {from} to version {to}: {cause}");
        self.fail(Error::new(ErrorKind::Migration, message))
    }

    #[inline]
    fn conclude<R>(&self, step: Step, outcome: Outcome<R>) -> Result<R> {
        let StepInfo { from, to, kind, .. } = step.info;
        self.load.report(|| Happening::Step { type_name: self.subject.info.name(), from, to, kind });
        self.load.steps_run.update(|count| count.wrapping_add(1));
        if self.stored.is_named && self.load.is_trying() {
            self.load.note_key_change(|key| key.has_named_step = true);
        }
        if matches!(kind, StepKind::With | StepKind::Convert) {
            self.load.rare().typed_steps.update(|count| count + 1);
        }
        outcome.map_err(|cause| self.step_failed(step.info, &cause))
    }

    fn added_step(&self, step: Step) -> Option<&'a AddedStep> {
        self.added.filter(|_| step.added).map(|added| &added.steps[step.index].1)
    }

    /// Whether a step that ends above the stored version adds this field, even one that a jump bypasses.
    pub fn adds(&self, variant: Option<&str>, field: &str) -> bool {
        let added = self.added.iter().flat_map(|added| &added.steps).map(|(info, _)| info);
        let later = self
            .subject
            .info
            .steps()
            .iter()
            .chain(added)
            .filter(|step| u64::from(step.to) > self.stored.version);
        later.flat_map(|step| step.adds).any(|name| match variant {
            Some(variant) => {
                name.strip_prefix(variant).and_then(|rest| rest.strip_prefix('.')) == Some(field)
            }
            None => *name == field,
        })
    }

    pub fn run<'de>(
        subject: Subject,
        stored: Stored,
        terms: Terms<'_>,
        mut source: Source<'_, 'a, 'de>,
        target: &mut dyn Target<'de>,
    ) -> Result<()> {
        let this = Self::new(subject, stored, source.reader.load);
        let route = this.route()?;
        let only_mends = route.iter().all(|step| !step.info.kind.reshapes() && !step.added);
        if let Body::Struct(fields) = subject.body
            && only_mends
            && source.live.is_none()
            && let Some(holes) = source.reader.try_old_record(fields.address(), stored.version)
        {
            target.steps()?.read_in_order(holes, source.reader.inside(Depth::enter)?.reader)?;
            return route.iter().try_for_each(|&step| this.mend(step, source.reader, target));
        }
        let (early, late) = split(route);
        let stage = match early {
            [] => Stage::Stored,
            // The usual `convert` reads its old type in place, so it needs no more stack than any type.
            [step] if step.info.kind == StepKind::Convert => {
                match this.convert(step, None, None, &mut source, target)? {
                    None => return late.iter().try_for_each(|&step| this.mend(step, source.reader, target)),
                    Some(old) => Stage::Old(old),
                }
            }
            _ => with_stack_for(0, || {
                early
                    .iter()
                    .try_fold(Stage::Stored, |stage, &step| this.reshape(step, stage, &mut source, target))
            })?,
        };
        let renames = renames_of(late);
        let is_added = |variant: Option<&str>, field: &str| this.adds(variant, field);
        let version = late.first().map_or(0, |step| step.info.from);
        let terms = Terms { version, is_added: &is_added, renames: &renames, ..terms };
        match (early.last(), stage) {
            (None, _) => source.read_body(target, terms)?,
            (_, Stage::Today) => {}
            (Some(&last), stage) => with_stack_for(0, || {
                this.draft(last, stage, source.reader)?.read_body(source.reader, target, terms)
            })?,
        }
        late.iter().try_for_each(|&step| this.mend(step, source.reader, target))
    }

    /// Runs a `with` step. A `renames` step has been applied by now.
    pub fn mend<'de>(
        &self,
        step: Step,
        reader: &Reader<'_, 'de>,
        target: &mut dyn Target<'de>,
    ) -> Result<()> {
        // A stand-in holds what was stored, and its links are not fit for a step to see.
        if step.info.kind != StepKind::With || self.load.is_cutting() {
            return self.conclude(step, Ok(()));
        }
        let outcome = if let Some(AddedStep::With(with)) = self.added_step(step) {
            graph::before_step(reader, self.links_before)?;
            with(target.as_any().ok_or_else(unfilled)?)
        } else {
            let steps = target.steps()?;
            if steps.may_follow_links(step.index) {
                graph::before_step(reader, self.links_before)?;
            } else {
                graph::before_blind_step(reader);
            }
            steps.with(step.index)
        };
        self.conclude(step, outcome)
    }

    pub fn reshape<'de>(
        &self,
        step: Step,
        stage: Stage,
        source: &mut Source<'_, '_, 'de>,
        target: &mut dyn Target<'de>,
    ) -> Result<Stage> {
        if step.info.kind == StepKind::Convert {
            let (draft, old) = match stage {
                Stage::Stored => (None, None),
                Stage::Old(old) => (None, Some(old)),
                stage => (Some(self.draft(step, stage, source.reader)?), None),
            };
            return Ok(self.convert(&step, draft, old, source, target)?.map_or(Stage::Today, Stage::Old));
        }
        let mut draft = self.draft(step, stage, source.reader)?;
        let outcome = draft.edit(self.load, |document| match (step.info.kind, self.added_step(step)) {
            (StepKind::Renames, _) => {
                super::edit::rename(document, self.subject.body, step.info.renames, source.reader)
            }
            (_, Some(AddedStep::Edit(edit))) => edit(document),
            _ => target.steps().map_err(|error| error.to_string())?.edit(step.index, document),
        })?;
        self.conclude(step, outcome).map(|()| Stage::Draft(draft))
    }

    /// The value as a document that `step` can work on.
    pub fn draft(&self, step: Step, stage: Stage, reader: &mut Reader<'_, '_>) -> Result<Draft> {
        match stage {
            Stage::Stored => Draft::deferred(reader),
            Stage::Draft(draft) => Ok(draft),
            Stage::Old(old) => old.to_draft(reader)?.map_err(|cause| self.step_failed(step.info, &cause)),
            Stage::Today => {
                Err(self.step_failed(step.info, "the `convert` step before it already returns today's type"))
            }
        }
    }

    /// Runs a `convert` step on the draft, the old value, or else the source. Gives what that returns, unless it
    /// is today's type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn convert<'de>(
        &self,
        step: &Step,
        draft: Option<Draft>,
        old: Option<Old>,
        source: &mut Source<'_, '_, 'de>,
        target: &mut dyn Target<'de>,
    ) -> Result<Option<Old>> {
        let source = Source {
            reader: &mut *source.reader,
            live: source.live.as_mut().map(|live| &mut **live as Live<'_, 'de>),
        };
        let mut argument = Argument { source, draft, old, step: (self.subject.type_id, step.info.from) };
        let outcome = match self.added_step(*step) {
            Some(AddedStep::Convert(convert)) => {
                convert(&mut argument, target.as_any().ok_or_else(unfilled)?)?.map(|()| None)
            }
            _ => match target.steps()?.convert(step.index, &mut argument) {
                // Matched in place, since moving the larger results would stall each value.
                Ok(Ok(None)) => return self.conclude(*step, Ok(())).map(|()| None),
                outcome => outcome?,
            },
        };
        self.conclude(*step, outcome)
    }
}
