//! Reads selectors, and refuses one that can never suit its step.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    node::{Node, Peer},
    plan::{
        Result, Role, Selector, Shape, Term,
        error::{closest, either, quote},
        settings::whole_number,
        yaml::Yaml,
    },
};

const WORDS: [&str; 10] =
    ["leader", "followers", "follower", "isr", "osr", "brokers", "random", "all", "controller", "clients"];

/// Words that a `let` cannot take besides the selectors: those of conditions, and those of YAML.
const RESERVED: [&str; 7] = ["any", "none", "changed", "full", "null", "true", "false"];

/// The most that a selector may name.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Brokers,
    Nodes,
    Peers,
}

/// What the selectors of a step can refer to.
pub struct Names {
    pub cluster: Shape,
    /// Each name given so far, and whether it was given to the controller by name.
    given: BTreeMap<String, bool>,
}

impl Names {
    pub fn new(cluster: Shape) -> Names {
        Names { cluster, given: BTreeMap::new() }
    }

    /// `subject` is the step, as in "step 3 (kill)".
    pub fn selector(&self, node: &Yaml, subject: &str, reach: Reach) -> Result<Selector> {
        let items = node.one_or_many();
        if items.is_empty() {
            return Err(node.error(format!("{subject} has an empty list of nodes"), self.choices()));
        }
        let read = |item: &Yaml| {
            let term = self.term(item, subject)?;
            if term == Term::Clients && reach != Reach::Peers {
                let help = "`clients` is one end of a link: use it in `cut`, `delay` or `reset`";
                return Err(item.error(format!("{subject} cannot apply to clients"), help));
            }
            if self.is_controller(&term) && reach == Reach::Brokers {
                return Err(item.error(format!("{subject} applies to brokers, not to the controller"), self.choices()));
            }
            Ok(term)
        };
        items.iter().map(read).collect::<Result<_>>().map(Selector)
    }

    fn term(&self, node: &Yaml, subject: &str) -> Result<Term> {
        let text = node.word();
        if text.is_empty() {
            return Err(node.mismatch(subject, "a selector", self.choices()));
        }
        let (word, partition) = text.split_once('@').map_or((text, None), |(word, number)| (word, Some(number)));
        if let Ok(role) = word.parse::<Role>() {
            let partitions = self.cluster.partitions;
            let number = partition.map_or(Some(0), whole_number).filter(|&number| number < partitions.into());
            return number.map(|number| Term::Role(role, number as u32)).ok_or_else(|| {
                let help = format!("partitions count from 0: choose one below cluster.partitions (now {partitions})");
                node.error(format!("{subject} names {}, a partition that the topic does not have", quote(text)), help)
            });
        }
        match (text, text.parse::<Node>()) {
            ("brokers", _) => Ok(Term::Brokers),
            ("random", _) => Ok(Term::Random),
            ("all", _) => Ok(Term::All),
            ("clients", _) => Ok(Term::Clients),
            (_, Ok(found)) if found.id() <= self.cluster.brokers => Ok(Term::Node(found)),
            _ if self.given.contains_key(text) => Ok(Term::Named(text.to_owned())),
            _ if looks_like_a_broker(text) => {
                let help = format!("{}, or raise cluster.brokers (now {})", self.choices(), self.cluster.brokers);
                Err(node.error(format!("{subject} names {}, which is not in this cluster", quote(text)), help))
            }
            _ => {
                let conditions = RESERVED[..4].iter().copied().filter(|_| subject.ends_with("(wait)"));
                let known = WORDS.into_iter().chain(conditions).chain(self.given.keys().map(String::as_str));
                let help = match closest(word, known) {
                    _ if text.contains(',') => "write several nodes as a list, like `[b1, b2]`".to_owned(),
                    close if close == Some(word) || looks_like_a_broker(word) => {
                        "only a role takes a partition, as in `leader@2`".to_owned()
                    }
                    Some(close) => format!("did you mean `{close}`?"),
                    None => format!("{}, or give the name in an earlier `let`", self.choices()),
                };
                Err(node.error(format!("{subject} names {}, which is not a selector", quote(text)), help))
            }
        }
    }

    fn choices(&self) -> String {
        let brokers = self.cluster.broker_nodes().map(String::from);
        format!("choose {}", either(&brokers.chain(["leader", "followers"].map(String::from)).collect::<Vec<_>>()))
    }

    fn is_controller(&self, term: &Term) -> bool {
        match term {
            Term::Named(name) => self.given[name],
            _ => *term == Term::Node(Node::CONTROLLER),
        }
    }

    /// Reads a `let`. Each name can be used from there on.
    pub fn define(&mut self, node: &Yaml, subject: &str) -> Result<Vec<(String, Selector)>> {
        let example = "let: {old: leader}";
        let mut names = Vec::new();
        for (name, value) in node.pairs(subject, example)? {
            let (name, selector) = (new_name(name)?, self.selector(value, subject, Reach::Nodes)?);
            self.given.insert(name.clone(), selector.0.iter().any(|term| self.is_controller(term)));
            names.push((name, selector));
        }
        if names.is_empty() {
            return Err(node.error(format!("{subject} gives no name"), format!("write it like `{example}`")));
        }
        Ok(names)
    }

    /// Whether some link can run between the two, whoever leads at the time.
    pub fn can_link(&self, from: &Selector, to: &Selector) -> bool {
        let is_one_node = |term: &Term| matches!(term, Term::Role(Role::Leader | Role::Follower, _));
        if is_one_node(&from.0[0]) && from.0.iter().chain(&to.0).all(|term| *term == from.0[0]) {
            return false;
        }
        // Clients talk to brokers only.
        let is_broker = |peer: &Peer| matches!(peer, Peer::Node(node) if node.is_broker());
        let (from, to) = (self.candidates(from), self.candidates(to));
        from.iter().any(|a| to.iter().any(|b| a != b && (is_broker(a) || is_broker(b))))
    }

    /// Whether a selector is sure to mean every node.
    pub fn is_everyone(&self, selector: &Selector) -> bool {
        let certain = selector.0.iter().filter(|term| matches!(term, Term::Node(_) | Term::Brokers | Term::All));
        self.candidates(&Selector(certain.cloned().collect())).len() == self.cluster.nodes().count()
    }

    /// Every peer that a selector might mean.
    fn candidates(&self, selector: &Selector) -> BTreeSet<Peer> {
        let peers = |term: &Term| match term {
            Term::Clients => vec![Peer::Clients],
            Term::Node(node) => vec![Peer::Node(*node)],
            Term::Role(..) | Term::Brokers => self.cluster.broker_nodes().map(Peer::Node).collect(),
            Term::All | Term::Random | Term::Named(_) => self.cluster.nodes().map(Peer::Node).collect(),
        };
        selector.0.iter().flat_map(peers).collect()
    }
}

fn looks_like_a_broker(word: &str) -> bool {
    word.strip_prefix('b').is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_digit()))
}

fn new_name(node: &Yaml) -> Result<String> {
    let name = node.word();
    let lower = name.to_ascii_lowercase();
    if WORDS.iter().chain(&RESERVED).any(|word| *word == lower) || looks_like_a_broker(&lower) {
        return Err(node.error(format!("{} already has a meaning", quote(name)), "choose another name, such as `old`"));
    }
    let well_formed = name.len() <= 64
        && name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    if !well_formed {
        let help = "start with a letter, and go on with up to 63 letters, digits, `_` or `-`";
        return Err(node.error(format!("{} cannot be a name", quote(name)), help));
    }
    Ok(name.to_owned())
}
