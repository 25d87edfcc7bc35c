//! Steps, offsets and ISRs in words.

use std::{collections::BTreeSet, time::Duration};

use super::story::Deed;
use crate::{
    action::{Action, Elect, Flow},
    audit::words::list,
    node::{Node, Peer},
};

const MAX_RANGES: usize = 3;

/// `step 5 killed b1`
pub fn deed(deed: &Deed) -> String {
    let what = match deed.action {
        Action::Kill(nodes) => format!("killed {}", list(nodes)),
        Action::Stop(nodes) => format!("stopped {}", list(nodes)),
        Action::Start(nodes) => format!("started {}", list(nodes)),
        Action::Pause(nodes) => format!("froze {}", list(nodes)),
        Action::Resume(nodes) => format!("resumed {}", list(nodes)),
        Action::PowerLoss(nodes) => format!("cut the power to {}", list(nodes)),
        Action::Wipe(nodes) => format!("wiped {}", list(nodes)),
        Action::Corrupt(nodes) => format!("corrupted the log of {}", list(nodes)),
        Action::Cut(flows) => format!("cut {}", links(flows)),
        Action::Delay { flows, by_us } => format!("slowed {} by {:?}", links(flows), Duration::from_micros(*by_us)),
        Action::Reset(flows) => format!("reset {}", links(flows)),
        Action::Heal => "healed the links".into(),
        Action::Set(settings) => {
            format!(
                "set {}",
                list(&settings.iter().map(|(key, value)| format!("{key} to {value}")).collect::<Vec<_>>())
            )
        }
        Action::Elect(Elect::Preferred) => "asked for the preferred leader".into(),
        Action::Elect(Elect::Unclean) => "forced an unclean election".into(),
    };
    deed.step.map_or_else(|| format!("the ending {what}"), |number| format!("step {number} {what}"))
}

/// `the links from b1 to b2 and b3`
fn links(flows: &[Flow]) -> String {
    let Some(&(source, sink)) = flows.first() else { return "no link".into() };
    let from: BTreeSet<_> = flows.iter().filter(|flow| flow.1 == sink).map(|flow| flow.0).collect();
    let to: BTreeSet<_> = flows.iter().filter(|flow| flow.0 == source).map(|flow| flow.1).collect();
    let noun = if from.len() * to.len() == 1 { "link" } else { "links" };
    if !from.is_disjoint(&to) {
        return format!("links among {}", peers(&flows.iter().flat_map(|flow| [flow.0, flow.1]).collect()));
    }
    let (from, to) = if flows.contains(&(sink, source)) && to.len() < from.len() { (to, from) } else { (from, to) };
    format!("the {noun} from {} to {}", peers(&from), peers(&to))
}

fn peers(peers: &BTreeSet<Peer>) -> String {
    let name = |peer: &Peer| match peer {
        Peer::Node(node) if node.is_broker() => node.to_string(),
        _ => format!("the {peer}"),
    };
    let mut names: Vec<_> = peers.iter().map(name).collect();
    names.sort();
    list(&names)
}

/// `[b1, b2]`
pub fn isr(members: &[Node]) -> String {
    let mut names: Vec<_> = members.iter().map(Node::to_string).collect();
    names.sort();
    format!("[{}]", names.join(", "))
}

/// `offsets 3-9 and 12`, from inclusive ranges in order.
pub fn numbered(noun: &str, ranges: &[(u64, u64)]) -> String {
    match ranges {
        [(first, last)] if first == last => format!("{noun} {first}"),
        [(first, _), .., (_, last)] if ranges.len() > MAX_RANGES => format!("{noun}s between {first} and {last}"),
        _ => {
            let range =
                |&(first, last): &(u64, u64)| if first == last { first.to_string() } else { format!("{first}-{last}") };
            format!("{noun}s {}", list(&ranges.iter().map(range).collect::<Vec<_>>()))
        }
    }
}

pub fn capital(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
