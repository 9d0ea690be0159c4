//! Takes a real save of the game OpenCiv3 through every preset, and migrates its tiles.
//!
//! `cargo run --release --example openciv3 -- path/to/c7-static-map-save.json`

mod model;

use model::{LaterSave, Save};
use scylla_ser::{Format, Settings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of an OpenCiv3 save")?;
    let save: Save = scylla_ser::load(path)?;
    let folder = tempfile::tempdir()?;
    let slot = folder.path().join("slot1.save");
    let presets = [
        ("JSON", Settings::default()),
        ("binary", Settings::default().format(Format::Binary)),
        ("compact", Settings::compact_binary()),
    ];
    for (name, settings) in presets {
        settings.save(&slot, &save)?;
        let equal = settings.load::<Save>(&slot)? == save;
        let (later, report) = settings.load_with_report::<LaterSave>(&slot)?;
        let (tiles, migrated) =
            (later.game_data.map.tiles.len(), report.steps.first().map_or(0, |step| step.count));
        println!(
            "{name}: {} bytes, comes back equal: {equal}, {migrated} of {tiles} tiles migrate",
            slot.metadata()?.len()
        );
    }
    Ok(())
}
