//! Notices every panic on a run's thread, even one in a task that nobody joins.

use std::{cell::RefCell, panic, sync::Once};

thread_local! {
    /// `Some` while this thread has a [`Panics`].
    static SEEN: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// While it lives, this thread's panics are collected. They are printed only if `RUST_BACKTRACE` is set.
pub struct Panics(());

impl Panics {
    pub fn collect() -> Panics {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let print = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let message = format!("chaos {}", panic.to_string().replace('\n', " "));
                let kept = SEEN.try_with(|seen| seen.borrow_mut().as_mut().map(|seen| seen.push(message)));
                if kept != Ok(Some(())) || std::env::var_os("RUST_BACKTRACE").is_some() {
                    print(panic);
                }
            }));
        });
        SEEN.set(Some(Vec::new()));
        Panics(())
    }

    /// The messages of the panics since the last call.
    pub fn take(&self) -> Vec<String> {
        SEEN.replace(Some(Vec::new())).unwrap_or_default()
    }
}

impl Drop for Panics {
    fn drop(&mut self) {
        SEEN.set(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_task_that_nobody_joins_is_seen() {
        let panics = Panics::collect();
        drop(tokio::spawn(async { panic!("left alone") }));
        tokio::task::yield_now().await;
        let seen = panics.take();
        drop(panics);
        assert!(matches!(&seen[..], [message] if message.contains("left alone")), "{seen:?}");
    }
}
