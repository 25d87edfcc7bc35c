//! Plays each story in `tests/stories`, and checks that it still goes as its `=>` lines say.
//! `UPDATE_EXPECT=1 cargo test -p chaos-broker` rewrites those lines: read the difference.

mod frames;
mod narrate;
mod setup;
mod storage;
mod story;

use std::{fs, path::Path};

#[test]
fn every_story_goes_as_written() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stories")).unwrap();
    let mut told = 0;
    for path in files.map(|file| file.unwrap().path()) {
        expect_test::expect_file![&path].assert_eq(&story::play(&fs::read_to_string(&path).unwrap()));
        told += 1;
    }
    assert!(told > 0);
}
