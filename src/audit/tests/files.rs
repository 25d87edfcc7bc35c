//! Saved histories, whole and damaged.

use std::{fs, path::Path};

use super::{
    Script, assert_findings_add_up, audit,
    random::{Dice, history},
    records,
};
use crate::{
    audit::{Verdict, saved, verdict},
    history::{Entry, Event, Header, Saved, Writer},
};

fn save(path: &Path, header: &Header, entries: &[Entry]) -> String {
    let mut writer = Writer::create(path, header).unwrap();
    entries.iter().for_each(|entry| writer.write(entry).unwrap());
    writer.finish().unwrap();
    fs::read_to_string(path).unwrap()
}

fn clean_run(path: &Path) -> String {
    let mut run = Script::new(&[]);
    run.add(Event::Trace("fetch".into())).write(records(0..5), 0).end(&[records(0..5)]);
    save(path, &run.header, &run.entries)
}

#[test]
fn a_saved_history_audits_as_it_did_live_however_it_is_encoded() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (header, entries) = history(1);
    let text = save(file.path(), &header, &entries);
    let windows = format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.trim_end().into(), text.into_bytes(), windows.into_bytes(), wide] {
        fs::write(&file, bytes).unwrap();
        assert!(Saved::is_at(file.path()).unwrap());
        assert_eq!(saved(file.path()).unwrap(), audit(&header, &entries));
    }
}

#[test]
fn a_history_cut_anywhere_never_passes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = clean_run(file.path());
    assert!(!text.contains("fetch"));
    let judge = |length: usize| {
        fs::write(&file, &text[..length]).unwrap();
        let audit = saved(file.path()).unwrap();
        verdict(&audit.header.expect, &[audit.figures()])[0].verdict
    };
    assert_eq!(judge(text.len()), Verdict::Pass);
    for length in text.find('\n').unwrap()..text.len() - 1 {
        assert_eq!(judge(length), Verdict::Inconclusive, "{length} bytes");
    }
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = clean_run(file.path());
    for (intact, damaged, error) in [
        (&*text, "", "1: this is not a history"),
        ("\"format\":1", "\"format\":2", "1: the history has format 2, and this chaos reads format 1"),
        ("\"plan\"", "\"plot\"", "1: the header is damaged: missing field `plan`"),
        ("\"partitions\":1", "\"partitions\":4000000000", "1: a history holds 1 to 65536 partitions"),
        ("\"brokers\":3", "\"brokers\":10", "1: a history holds at most 9 brokers"),
        ("\"sent\"", "\"spent\"", "6: the history is damaged: unknown variant `spent`"),
        ("\"partition\":0", "\"partition\":1", "5: partition 1 is not among the header's 1"),
        ("\"count\":5", "\"count\":4294967297", "6: one event cannot cover 4294967297 records"),
        ("\"offset\":0", "\"offset\":4611686018427387905", "7: 4611686018427387905 is too large"),
        ("\"ending\"", &"x".repeat(17 << 20), "8: the line is longer than 16 MB"),
    ] {
        fs::write(&file, text.replacen(intact, damaged, 1)).unwrap();
        let message = saved(file.path()).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{}:{error}", file.path().display())), "{message}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported() {
    let mut writer = Writer::create(Path::new("/dev/full"), &Header::default()).unwrap();
    let entry = Entry { us: 0, event: Event::End };
    assert!((0..10_000).any(|_| writer.write(&entry).is_err()));
    assert!(writer.finish().unwrap_err().to_string().starts_with("cannot write /dev/full: No space"));
}

#[test]
fn damage_gives_an_audit_or_an_error_and_never_a_panic() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut audited = 0;
    for seed in 0..300 {
        let (header, entries) = history(seed);
        let mut bytes = save(file.path(), &header, &entries).into_bytes();
        Dice::new(seed).damage(&mut bytes);
        fs::write(&file, bytes).unwrap();
        audited += saved(file.path()).iter().inspect(|audit| assert_findings_add_up(audit)).count();
    }
    assert!((60..240).contains(&audited), "{audited} of the damaged histories were read");
}
