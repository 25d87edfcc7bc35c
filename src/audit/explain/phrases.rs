//! Steps, offsets and ISRs in words.

use std::{collections::BTreeSet, time::Duration};

use super::story::Deed;
use crate::{
    action::{Action, Elect, Flow},
    audit::words::{list, number},
    node::{Node, Peer},
};

const MAX_RANGES: usize = 3;

/// `step 5 killed b1`
pub fn deed(deed: &Deed) -> String {
    let what = match deed.action {
        Action::Kill(nodes) => format!("killed {}", names(nodes)),
        Action::Stop(nodes) => format!("stopped {}", names(nodes)),
        Action::Start(nodes) => format!("started {}", names(nodes)),
        Action::Pause(nodes) => format!("froze {}", names(nodes)),
        Action::Resume(nodes) => format!("resumed {}", names(nodes)),
        Action::PowerLoss(nodes) => format!("cut the power to {}", names(nodes)),
        Action::Wipe(nodes) => format!("wiped {}", names(nodes)),
        Action::Corrupt(nodes) => format!("corrupted the log of {}", names(nodes)),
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

fn names(nodes: &[Node]) -> String {
    peers(&nodes.iter().copied().map(Peer::Node).collect())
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

/// `3 of them`, `all of them`
pub fn share(part: u64, total: u64) -> String {
    format!("{} of them", if part == total { "all".into() } else { number(part) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_ranges_are_listed_and_more_are_summed_up() {
        let ranges = [(1, 1), (3, 4), (6, 6), (8, 9)];
        assert_eq!(
            [1, 3, 4].map(|count| numbered("offset", &ranges[..count])),
            ["offset 1", "offsets 1, 3-4 and 6", "offsets between 1 and 9"]
        );
    }

    #[test]
    fn links_keep_their_direction_unless_they_have_both() {
        let told = |flows: &[(u8, u8)]| {
            let peer = |id| Peer::Node(Node::new(id));
            links(&flows.iter().map(|&(from, to)| (peer(from), peer(to))).collect::<Vec<_>>())
        };
        assert_eq!(told(&[(2, 1)]), "the link from b2 to b1");
        assert_eq!(told(&[(1, 2), (2, 1)]), "the link from b1 to b2");
        assert_eq!(told(&[(1, 3), (2, 3)]), "the links from b1 and b2 to b3");
        assert_eq!(told(&[(1, 3), (1, 4), (2, 3), (2, 4)]), "the links from b1 and b2 to b3 and b4");
        assert_eq!(told(&[(1, 2), (1, 3)]), "the links from b1 to b2 and b3");
        assert_eq!(told(&[(1, 3), (2, 3), (3, 1), (3, 2)]), "the links from b3 to b1 and b2");
        assert_eq!(told(&[(1, 2), (1, 3), (2, 1), (2, 3), (3, 1), (3, 2)]), "links among b1, b2 and b3");
    }
}
