//! Any file, read as a history, gives an error or a sound audit.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    if let Ok(audit) = chaos::audit::saved(file.path()) {
        chaos_fuzz::check(&audit);
    }
});
