//! The check of a program's types at start-up.

use crate::error::{Error, ErrorKind};
use crate::migrate::{marked_types, unreachable_version};
use crate::settings::Settings;

impl Settings {
    /// Call at start-up. Builds every table that the first save or load would, and lists what
    /// would go wrong later: a name that two types share, or an old version with no path.
    pub fn check_types(&self) -> Result<(), Vec<Error>> {
        let mut problems = crate::poly::duplicate_names();
        problems.extend(crate::registry::get().errors());
        for pair in marked_types().windows(2).filter(|pair| pair[0].name() == pair[1].name()) {
            if pair.iter().any(|info| info.alias().is_some()) {
                let (name, first, second) = (pair[0].name(), pair[0].rust_name(), pair[1].rust_name());
                let message = format!(
                    "duplicate alias `{name}`: both {first} and {second} are stored under it; give each its own"
                );
                problems.push(Error::new(ErrorKind::UnknownType, message));
            }
        }
        for &info in marked_types() {
            let added = self.steps_added_to(info);
            problems.extend(self.routes_of(info).gaps(info.version()).map(|version| match added {
                Some(added) => added.no_route(version.into()),
                None => unreachable_version(info, version.into()),
            }));
        }
        for added in self.added_steps() {
            for (step, _) in
                added.steps.iter().filter(|(step, _)| step.from >= step.to || step.to > added.info.version())
            {
                let (name, from, to) = (added.info.name(), step.from, step.to);
                let message = format!(
                    "the step added to {name} from version {from} to {to} can never run; it must lead forward, at most to the current version"
                );
                problems.push(Error::new(ErrorKind::Migration, message));
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }
}
