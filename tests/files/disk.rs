use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use scylla_ser::file::backup_path;
use scylla_ser::graph::Shared;
use scylla_ser::{ErrorKind, Settings, load, save, save_unchecked};
use serde::{Deserialize, Serialize};

use crate::common::*;

fn count_files(folder: &Path) -> usize {
    folder.read_dir().unwrap().count()
}

#[test]
fn load_reads_either_format_whatever_the_settings() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    Settings::default().save(&path, &[1, 2]).unwrap();
    assert_eq!((fs::read(&path).unwrap(), binary().load(&path).unwrap()), (b"[1,2]".to_vec(), [1, 2]));
    save(&path, &[3, 4]).unwrap();
    assert_eq!((load(&path).unwrap(), count_files(folder.path())), ([3, 4], 1));
}

#[test]
fn a_save_that_would_not_load_leaves_the_old_file() {
    #[derive(Serialize, Deserialize)]
    struct Buffered {
        #[serde(flatten)]
        rest: std::collections::BTreeMap<String, u128>,
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, unloadable) =
        (folder.path().join("slot"), Buffered { rest: [("a".into(), u128::MAX)].into() });
    save(&path, &1).unwrap();
    assert_error(&save(&path, &unloadable).unwrap_err(), ErrorKind::Data, "a", &["would not load", "u128"]);
    let cell = std::cell::RefCell::new(1);
    let _borrow = cell.borrow_mut();
    assert!(save_unchecked(&path, &cell).is_err());
    assert_eq!((load(&path).unwrap(), count_files(folder.path())), (1, 1));
}

#[test]
fn an_io_error_names_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("absent/slot");
    for error in [save(&missing, &1).unwrap_err(), load::<u8>(&missing).unwrap_err()] {
        assert_error(&error, ErrorKind::Io, "", &["absent"]);
        assert_eq!(error.io_kind(), Some(std::io::ErrorKind::NotFound));
    }
    assert_error(&save(folder.path(), &1).unwrap_err(), ErrorKind::Io, "", &["not a regular file"]);
}

#[cfg(unix)]
#[test]
fn symlinks_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, middle, real, usual, knot] =
        ["link", "middle", "real", "usual", "knot"].map(|name| folder.path().join(name));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("middle", &link).and(symlink(&real, &middle)).and(symlink("knot", &knot)).unwrap();
    save(&link, &1).unwrap();
    fs::write(&usual, "").unwrap();
    assert_eq!(mode(&real), mode(&usual));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    binary().keep_backup(true).save(&link, &2).unwrap();
    assert!(link.is_symlink() && middle.is_symlink());
    assert_eq!((load(&real).unwrap(), mode(&real), mode(&backup_path(&link))), (2, 0o640, 0o640));
    assert_eq!(save(&knot, &1).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn the_backup_is_the_last_good_save_and_is_never_used_silently() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    for settings in [Settings::default(), binary()].map(|settings| settings.keep_backup(true)) {
        settings.save(&path, &[1]).and(settings.save(&path, &[2])).unwrap();
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert!(settings.load::<[u8; 1]>(&path).is_err());
        settings.save(&path, &[3]).unwrap();
        assert_eq!((load(&path).unwrap(), load(backup_path(&path)).unwrap()), ([3], [1]));
    }
}

#[test]
fn the_slow_part_runs_on_other_threads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    std::thread::scope(|threads| {
        for _ in 0..4 {
            let (snapshot, path) = (binary().snapshot(&Shared(Rc::new(7u8))).unwrap(), &path);
            threads.spawn(move || (0..25).for_each(|_| snapshot.clone().write(path).unwrap()));
        }
    });
    assert_eq!((**load::<Shared<Rc<u8>>>(&path).unwrap(), count_files(folder.path())), (7, 1));
}

#[test]
fn saves_succeed_beside_a_reader_in_a_loop() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    let value = |round: u32| (round, "x".repeat(200_000), round);
    save(&path, &value(0)).unwrap();
    let is_done = AtomicBool::new(false);
    let saved = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let (first, _, last): (u32, String, u32) = load(&path).unwrap();
                assert_eq!(first, last);
            }
        });
        let saved = (1..=100).filter(|&round| save(&path, &value(round)).is_ok()).count();
        is_done.store(true, Ordering::Relaxed);
        saved
    });
    assert_eq!((saved, load(&path).unwrap(), count_files(folder.path())), (100, value(100), 1));
}

#[test]
fn a_long_path_is_saved_to() {
    let folder = tempfile::tempdir().unwrap();
    let deep = folder.path().join("a".repeat(150)).join("b".repeat(150));
    fs::create_dir_all(&deep).unwrap();
    save(deep.join("slot"), &1).and(save(deep.join("slot"), &2)).unwrap();
    assert_eq!(load::<u8>(deep.join("slot")).unwrap(), 2);
}

#[cfg(windows)]
#[test]
fn a_file_that_stays_held_fails_the_save_and_is_left_whole() {
    use std::os::windows::fs::OpenOptionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    save(&path, &1).unwrap();
    let held = fs::File::options().read(true).share_mode(0).open(&path).unwrap();
    assert_error(&save(&path, &2).unwrap_err(), ErrorKind::Io, "", &["slot"]);
    drop(held);
    assert_eq!((load(&path).unwrap(), count_files(folder.path())), (1, 1));
}

/// The tests below start this binary again with the variable set.
const CHILD_PATH: &str = "SCYLLA_TEST_CHILD_SAVES_TO";

fn child(test: &str, path: &Path, shell_prelude: &str) -> std::process::Child {
    let mut command =
        Command::new(if shell_prelude.is_empty() { std::env::current_exe().unwrap() } else { "sh".into() });
    if !shell_prelude.is_empty() {
        command
            .args(["-c", &format!("{shell_prelude}; exec \"$0\" \"$@\"")])
            .arg(std::env::current_exe().unwrap());
    }
    command.args([test, "--nocapture"]).env(CHILD_PATH, path).stdout(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_save() {
    if let Some(path) = std::env::var_os(CHILD_PATH) {
        println!("\nsaving");
        return (0..100_000).for_each(|round| save(&path, &(round, "x".repeat(200_000), round)).unwrap());
    }
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let path = folder.path().join("slot");
    save(&path, &(0, "x".repeat(200_000), 0)).unwrap();
    for _ in 0..200 {
        let mut child = child("a_kill_at_any_moment", &path, "");
        assert!(BufReader::new(child.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap() == "saving"));
        std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        child.kill().and(child.wait()).unwrap();
        let (first, text, last): (i32, String, i32) = load(&path).unwrap();
        assert!(first == last && text.len() == 200_000 && count_files(folder.path()) <= 2);
    }
    save(&path, &0).unwrap();
    assert_eq!(count_files(folder.path()), 1);
}

#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_save() {
    if let Some(path) = std::env::var_os(CHILD_PATH) {
        return assert_error(&save(&path, &"x".repeat(200_000)).unwrap_err(), ErrorKind::Io, "", &["slot"]);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    save(&path, &1).unwrap();
    let output = child("runs_out_of_room", &path, "trap '' XFSZ; ulimit -f 8").wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
    assert_eq!((load(&path).unwrap(), count_files(folder.path())), (1, 1));
}

#[cfg(unix)]
#[test]
fn a_save_fails_only_if_the_old_file_is_still_there() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    // Permissions do not bind root, so it hands the test to `nobody`.
    let is_root = tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0;
    let give_up_root = |command: &mut Command| {
        if is_root {
            command.uid(65534);
        }
    };
    if !is_own_process("a_save_fails_only_if", give_up_root) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    let set_mode = |mode| fs::set_permissions(folder.path(), fs::Permissions::from_mode(mode)).unwrap();
    save(&path, &1).unwrap();
    // The folder can be written, but not opened for syncing.
    set_mode(0o300);
    let saved = save(&path, &2);
    set_mode(0o700);
    assert_eq!(load::<u8>(&path).unwrap(), if saved.is_ok() { 2 } else { 1 }, "{saved:?}");
}

#[test]
fn a_bare_file_is_read_in_the_format_that_it_resembles() {
    let settings = Settings::default();
    for spaces in 0..40 {
        let file = format!("\u{feff}[1,2]{}", " ".repeat(spaces));
        assert_eq!(settings.unpack::<Vec<u8>>(file.as_bytes()).unwrap(), [1, 2]);
    }
    assert_eq!(settings.unpack::<f32>(b"\n1234").unwrap(), 1234.0);
    assert_eq!(settings.unpack::<serde::de::IgnoredAny>(b"{").unwrap_err().kind(), ErrorKind::Syntax);
    let error = settings.unpack::<Vec<String>>(b"\x9a\x80\x02\x01a\xc1").unwrap_err();
    assert!(error.message().contains("out of order"), "{error}");
}
