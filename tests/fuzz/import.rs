//! Any files, read as logs of Kafka's verifiable clients, give an error or a sound audit.
//! Form feeds divide the input into files, and a third is the final read.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let mut logs = Vec::new();
    for (number, content) in input.splitn(5, |&byte| byte == b'\x0c').enumerate() {
        logs.push(folder.path().join(number.to_string()));
        std::fs::write(&logs[number], content).unwrap();
    }
    let final_log = (logs.len() > 2).then(|| logs.remove(2));
    if let Ok(audit) = chaos::audit::verifiable(&logs, final_log.as_deref()) {
        chaos_fuzz::check(&audit);
    }
});
