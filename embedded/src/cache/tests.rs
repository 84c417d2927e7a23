use std::sync::Barrier;

use super::*;

const HEADER: &str = "sdk/include/tool.h";
static HOST: [u8; 1 << 18] = [7; _];
const FILES: Files = &[(HEADER, b"header"), (HOST_LINK[1], &HOST), ("libplugin.so", b"plugin")];

fn assert_whole(directory: &Path) {
    for (path, bytes) in FILES.iter().chain(&[(HOST_LINK[0], &HOST[..])]) {
        assert!(fs::read(directory.join(path)).unwrap() == *bytes, "{path}");
    }
}

fn refusal(home: &Path) -> String {
    let message = unpack(home, "v1", FILES, Need::Libraries).unwrap_err().to_string();
    assert!(message.ends_with(CURE), "{message}");
    message
}

#[test]
fn the_cache_is_where_the_variables_say() {
    let with = |cache: Option<&str>, user: Option<&str>| {
        let value = |name: &str| if name == "HOME" { user } else { cache }.map(OsString::from);
        home(value).map_or_else(|error| error.to_string(), |path| path.display().to_string())
    };
    assert_eq!(with(Some("/cache"), Some("/me")), "/cache");
    for cache in [None, Some(""), Some("relative")] {
        assert_eq!(with(cache, Some("/me")), "/me/.cache");
        assert!(with(cache, None).contains("HOME is not set"));
        assert!(with(cache, Some("me")).contains("HOME is not set"));
    }
}

#[test]
fn many_at_once_all_get_the_same_whole_files_with_or_without_a_lock() {
    for has_lock in [true, false] {
        let (place, start) = (tempfile::tempdir().unwrap(), Barrier::new(32));
        let (home, directory) = (place.path().join("new"), place.path().join("new/roctap/v1"));
        if !has_lock {
            private::create_directory(&directory.join(".lock")).unwrap();
        }
        let rank = || {
            start.wait();
            assert_eq!(unpack(&home, "v1", FILES, Need::Everything).unwrap(), directory);
            assert_whole(&directory);
            fs::metadata(directory.join(HOST_LINK[1])).unwrap().ino()
        };
        let inodes = thread::scope(|scope| {
            [(); 32].map(|()| scope.spawn(rank)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(inodes, [inodes[0]; 32]);
        assert_eq!(directory.read_dir().unwrap().count(), 5, "a draft is left");
        for path in ["", "..", "../..", "sdk", HEADER, "libplugin.so"] {
            assert_eq!(fs::metadata(directory.join(path)).unwrap().mode() & 0o077, 0, "{path}");
        }
    }
}

#[test]
fn what_is_lost_cut_short_or_replaced_by_a_link_is_put_back() {
    let place = tempfile::tempdir().unwrap();
    let again = |need| unpack(place.path(), "v1", FILES, need).unwrap();
    let (directory, other) = (again(Need::Libraries), place.path().join("other"));
    fs::remove_file(directory.join(HEADER)).unwrap();
    assert!(!again(Need::Libraries).join(HEADER).exists());
    assert_whole(&again(Need::Everything));

    fs::write(directory.join(HOST_LINK[1]), "cut").unwrap();
    assert_whole(&again(Need::Libraries));
    fs::write(&other, "theirs").unwrap();
    for name in ["libplugin.so", HOST_LINK[0]] {
        fs::remove_file(directory.join(name)).unwrap();
        symlink(&other, directory.join(name)).unwrap();
        assert_whole(&again(Need::Libraries));
    }
    assert_eq!(fs::read(other).unwrap(), b"theirs");
}

#[test]
fn an_unfit_place_is_refused_with_the_cause() {
    let place = tempfile::tempdir().unwrap();
    let at = |name: &str| place.path().join(name);
    fs::write(at("file"), "").unwrap();
    assert!(refusal(&at("file")).contains("Not a directory"));
    assert!(refusal(&at("a:b")).contains("a path with a colon") && !at("a:b").exists());
    for folder in ["roctap", "roctap/v1"] {
        symlink(place.path(), at(folder)).unwrap();
        assert!(refusal(place.path()).contains("is a symbolic link"));
        fs::remove_file(at(folder)).unwrap();
        fs::create_dir(at(folder)).unwrap();
        fs::set_permissions(at(folder), Permissions::from_mode(0o770)).unwrap();
        assert!(refusal(place.path()).contains("other users can write"));
        assert_eq!(at(folder).read_dir().unwrap().count(), 0);
        fs::set_permissions(at(folder), Permissions::from_mode(0o700)).unwrap();
    }
}
