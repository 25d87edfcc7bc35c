//! Names the smallest change of a run's settings that prevents an anomaly.
//! Each remedy is offered only where the run's events meet the conditions under which it works.

use std::fmt;

use indexmap::IndexMap;

use super::{
    episode::{Episode, UNCLEAN},
    phrases,
    story::Deed,
};
use crate::{
    action::{Action, Elect},
    audit::words::list,
    history::{Effective, Header},
    node::Node,
};

const MIN_ISR: &str = "min.insync.replicas";
const ELR: &str = "eligible.leader.replicas.version";
const IN_FLIGHT: &str = "max.in.flight.requests.per.connection";

#[derive(Clone, Debug, Default)]
pub struct Advice {
    /// Empty if no change helps, and `None` if that is not known.
    pub changes: Option<IndexMap<String, String>>,
    pub sentence: String,
}

/// What a setting has to be.
#[derive(Clone, Copy)]
enum Need {
    Is(&'static str, &'static str),
    AtLeast(&'static str, usize),
    AtMost(&'static str, usize),
}

const ACKS_ALL: Need = Need::Is("acks", "all");
const FLUSH: Need = Need::Is("flush.messages", "1");
const BY_EPOCH: Need = Need::Is("log.truncation", "leader-epoch");
const IDEMPOTENCE: [Need; 4] =
    [ACKS_ALL, Need::Is("enable.idempotence", "true"), Need::AtLeast("retries", 1), Need::AtMost(IN_FLIGHT, 5)];

impl Need {
    fn key(self) -> &'static str {
        let (Need::Is(key, _) | Need::AtLeast(key, _) | Need::AtMost(key, _)) = self;
        key
    }

    fn value(self) -> String {
        match self {
            Need::Is(_, value) => value.into(),
            Need::AtLeast(_, number) | Need::AtMost(_, number) => number.to_string(),
        }
    }

    fn is_met_by(self, value: &str) -> bool {
        match self {
            Need::Is(_, wanted) => value == wanted,
            Need::AtLeast(_, least) => value.parse().is_ok_and(|number: usize| number >= least),
            Need::AtMost(_, most) => value.parse().is_ok_and(|number: usize| number <= most),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}: {}`", self.key(), self.value())
    }
}

struct Remedy {
    needs: Vec<Need>,
    effect: String,
}

impl Remedy {
    /// For needs that were met on offer to a program of the user's, which may have ignored them.
    fn into_doubt(self) -> Advice {
        let words: Vec<_> = self.needs.iter().map(Need::to_string).collect();
        let sentence = format!("Check that your program uses {}: with that, {}.", list(&words), self.effect);
        Advice { changes: None, sentence }
    }
}

fn remedy(needs: impl IntoIterator<Item = Option<Need>>, effect: impl Into<String>) -> Remedy {
    Remedy { needs: needs.into_iter().flatten().collect(), effect: effect.into() }
}

#[derive(Clone, Copy)]
pub struct Adviser<'a>(pub &'a Header);

impl Adviser<'_> {
    pub fn value(&self, key: &str) -> &str {
        self.0.settings.get(key).map_or("", |setting| &setting.value)
    }

    /// For records that the client counted as acked once they were written to a socket.
    pub fn unanswered(&self) -> Advice {
        self.smallest([remedy([Some(ACKS_ALL)], "the producer would have sent them again, or reported an error")])
    }

    pub fn duplicated(&self) -> Advice {
        self.smallest([remedy(IDEMPOTENCE.map(Some), "the leader would have recognised a second attempt")])
    }

    pub fn reordered(&self) -> Advice {
        if self.value("enable.idempotence") == "true" {
            return Advice::default();
        }
        self.smallest([
            remedy(IDEMPOTENCE.map(Some), "the leader would have refused a batch out of turn"),
            remedy([Some(Need::AtMost(IN_FLIGHT, 1))], "no batch could have overtaken one that was being retried"),
        ])
    }

    pub fn diverged(&self) -> Advice {
        self.smallest([remedy([Some(BY_EPOCH)], "a follower would have cut its log where it parts from the leader's")])
    }

    pub fn dropped(&self, episode: &Episode) -> Advice {
        let mut remedies: Vec<_> = self.winner_keeps_them(episode).into_iter().collect();
        // Refusing writes is the usual cure, unless it leaves no broker to spare.
        let (refusal, has_headroom) = self.refuse_them(episode).unzip();
        let (early, late) = if has_headroom == Some(true) { (refusal, None) } else { (None, refusal) };
        remedies.extend(early.into_iter().chain(self.elect_a_holder(episode)).chain(late));
        remedies.extend(self.add_a_replica(episode).into_iter().flatten());

        // No starting value can undo what a step sets.
        let steps: Vec<_> = episode.story.deeds_within(0..=episode.winner.us).collect();
        let undoes = |deed: &&Deed, need: &Need| deed.sets(need.key()).is_some_and(|value| !need.is_met_by(value));
        let obstacle = |remedy: &Remedy| steps.iter().find(|deed| remedy.needs.iter().any(|need| undoes(deed, need)));
        let blocked_by = episode.forced_by().or_else(|| remedies.iter().find_map(obstacle).copied());
        remedies.retain(|remedy| obstacle(remedy).is_none());
        let is_set = |need: &Need| {
            steps.iter().any(|deed| deed.us < episode.writes[0].ack.us && deed.sets(need.key()).is_some())
        };
        remedies.iter_mut().for_each(|remedy| remedy.needs.retain(|need| !is_set(need)));

        let advice = self.smallest(remedies);
        let needs_no_change = blocked_by.is_none() && episode.damage.is_empty() && episode.unclean.is_none();
        if advice.changes.is_some() || needs_no_change {
            return advice;
        }
        // Short of this, other settings could lead to other elections, and one of those to a copy.
        let wipes_all = |deed: &Deed| {
            matches!(deed.action, Action::Wipe(_)) && (1..=self.0.brokers).all(|id| deed.damages(Node::new(id)))
        };
        if episode.damage.iter().any(wipes_all) {
            let sentence = "No setting prevents this: every broker lost its disk at once.".into();
            return Advice { changes: Some(IndexMap::new()), sentence };
        }
        let once = blocked_by.map(|deed| format!(", once {}", phrases::deed(&deed))).unwrap_or_default();
        let sentence = format!("The events show no change of settings that is sure to prevent this{once}.");
        Advice { changes: None, sentence }
    }

    /// The same broker wins, but it holds the records.
    fn winner_keeps_them(&self, episode: &Episode) -> Option<Remedy> {
        let winner = episode.winner.leader;
        let lost_power = episode.damage.iter().all(|deed| matches!(deed.action, Action::PowerLoss(_)));
        let (flush, cut) = (!episode.damage.is_empty(), episode.truncated_to.is_some());
        let effect = match (flush, cut) {
            (true, _) => "they would have been on disk before the ack".into(),
            (_, true) => format!("{winner} would not have cut them"),
            _ => format!("they would not have been acked until {winner} had them"),
        };
        // A broker that restarts cuts its log too, unless it goes by epoch.
        let isr = &episode.story.scenes[episode.writes[episode.writes.len() - 1].scene].state.isr;
        let needs =
            [self.acks_unless(flush && *isr == [winner]), flush.then_some(FLUSH), (flush || cut).then_some(BY_EPOCH)];
        (episode.was_trusted && lost_power).then(|| remedy(needs, effect))
    }

    /// Too few replicas could copy the records for them to be accepted. Also tells whether a broker could still fail.
    fn refuse_them(&self, episode: &Episode) -> Option<(Remedy, bool)> {
        let winner = episode.winner.leader;
        // Corruption takes half of any log, so with these writes refused it would take others.
        if episode.damage.iter().any(|deed| matches!(deed.action, Action::Corrupt(_))) {
            return None;
        }
        let is_damaged = !episode.damage.is_empty();
        let copies =
            episode.writes.iter().filter(|write| is_damaged || episode.copiers(write).all(|node| node != winner));
        // Writes that the winner only just missed would have waited until it left the ISR.
        let last_state = episode.story.scenes[episode.writer.scenes.end - 1].state;
        let copies = copies.map(|write| episode.copiers(write).count()).max().unwrap_or(last_state.isr.len());
        let needs = [Some(ACKS_ALL), Some(Need::AtLeast(MIN_ISR, copies + 1))];
        let replicas = last_state.replicas.len();
        ((is_damaged || !episode.was_trusted) && copies < replicas)
            .then(|| (remedy(needs, "these writes would have been refused"), copies + 1 < replicas))
    }

    /// The controller passes the winner over, for a replica that has the records.
    fn elect_a_holder(&self, episode: &Episode) -> Vec<Remedy> {
        if episode.forced_by().is_some() || episode.was_trusted && episode.damage.is_empty() {
            return Vec::new();
        }
        let replicas = episode.story.scenes[episode.winner.scenes.start].state.replicas.len();
        let min_isr = self.value(MIN_ISR).parse().unwrap_or(1).min(replicas);
        let mut remedies = Vec::new();
        for flush in [false, true] {
            if self.value(ELR) == "0" {
                remedies.extend(self.wait_for(episode, None, flush));
            }
            remedies.extend((min_isr..=replicas).filter_map(|min_isr| self.wait_for(episode, Some(min_isr), flush)));
        }
        remedies
    }

    /// With eligible leader replicas, the controller waits for a member of the last ISR that reached
    /// `min_isr`, and strikes off those that crashed. Without them, it waits for the ISR's last member.
    fn wait_for(&self, episode: &Episode, min_isr: Option<usize>, flush: bool) -> Option<Remedy> {
        let (story, election) = (episode.story, episode.unclean.unwrap_or(episode.winner));
        let before = &story.scenes[..election.scenes.start];
        let last = before.iter().rposition(|scene| scene.state.isr.len() >= min_isr.unwrap_or(1))?;
        let candidates = &before[last].state.isr;
        let is_back = |node: Node, scene: usize| story.scenes[scene].hears_news(node);
        // From when it last joined the ISR until it could next be elected.
        let fate = |node: Node| {
            let joined = before[..last].iter().rposition(|scene| !scene.state.isr.contains(&node));
            let back = (election.scenes.start..story.scenes.len()).find(|&scene| is_back(node, scene));
            let since = joined.map_or(0, |scene| story.start_of(scene));
            story.deeds_within(since..=back.map_or(u64::MAX, |scene| story.start_of(scene)))
        };
        let survives = |deed: Deed| flush && matches!(deed.action, Action::PowerLoss(_));
        let is_intact = |node: &Node| {
            fate(*node).chain(episode.damage.iter().copied()).all(|deed| !deed.damages(*node) || survives(deed))
        };
        let stays_eligible = |node: &&Node| min_isr.is_some() && fate(**node).all(|deed| !deed.crashes(**node));
        let eligible: Vec<_> = candidates.iter().filter(stays_eligible).copied().collect();
        let holders = if eligible.is_empty() { candidates } else { &eligible };
        let is_ready = eligible.iter().any(|&node| is_back(node, election.scenes.start));
        let needs = [
            self.acks_unless(*holders == [episode.writer.leader]),
            min_isr.map(|min_isr| Need::AtLeast(MIN_ISR, min_isr)),
            min_isr.map(|_| Need::Is(ELR, "1")),
            (!is_ready).then_some(Need::Is(UNCLEAN, "false")),
            flush.then_some(FLUSH),
        ];
        let names = holders.iter().map(Node::to_string).collect::<Vec<_>>().join(" or ");
        let effect = match is_ready {
            true => format!("the controller would have elected {names}, with every acked write"),
            false => {
                format!("the partition would have stayed offline until {names} could lead, with every acked write")
            }
        };
        // Setting the minimum, to any value, makes the controller forget who is eligible.
        let ends_the_wait = |deed: Deed| {
            let gambles = deed.sets(UNCLEAN) == Some("true") || deed.elects(Elect::Unclean);
            deed.sets(MIN_ISR).is_some() && min_isr.is_some() && deed.us >= before[last].us
                || gambles && deed.us >= election.us
        };
        let is_awaited = |node: &Node| !fate(*node).any(ends_the_wait);
        holders.iter().all(|node| is_intact(node) && is_awaited(node)).then(|| remedy(needs, effect))
    }

    /// The assignment grows to take in a broker that never crashed.
    fn add_a_replica(&self, episode: &Episode) -> Option<Vec<Remedy>> {
        let replicas = &episode.story.scenes[episode.winner.scenes.start].state.replicas;
        let faults = || episode.story.deeds_within(0..=episode.winner.us).filter(Deed::is_fault);
        // A step that names these roles would hit the new replica too.
        let steps = faults().map(|deed| deed.text).chain(episode.story.lets.iter().copied());
        let mut words = steps.flat_map(|text| text.split([' ', ',', '@', '[', ']', '}']));
        if episode.damage.is_empty() || words.any(|word| matches!(word, "isr" | "followers")) {
            return None;
        }
        let (first, brokers) = (usize::from(replicas.first()?.id()), usize::from(self.0.brokers));
        let added = (replicas.len() + 1..=brokers)
            .map(|factor| (factor, Node::new(((first + factor - 2) % brokers + 1) as u8)));
        let remedies = added.filter(|&(_, spare)| !faults().any(|deed| deed.crashes(spare))).map(|(factor, spare)| {
            let mut needs = vec![ACKS_ALL, Need::AtLeast("replication.factor", factor)];
            // If it can drop out of the ISR, no write may be acked without it, and nobody elected before it.
            if faults().any(|deed| deed.touches(spare)) {
                needs.extend([Need::AtLeast(MIN_ISR, factor), Need::Is(ELR, "1"), Need::Is(UNCLEAN, "false")]);
            }
            Remedy { needs, effect: format!("{spare} would have kept a copy") }
        });
        Some(remedies.collect())
    }

    /// `acks: 1` is enough where the broker that answers is the one that counts. `acks: 0` never is.
    fn acks_unless(&self, leader_suffices: bool) -> Option<Need> {
        (!leader_suffices || self.value("acks") == "0").then_some(ACKS_ALL)
    }

    /// The first of those that change the fewest settings, with syncing as the last resort.
    /// One that changes none has been tried.
    fn smallest(&self, remedies: impl IntoIterator<Item = Remedy>) -> Advice {
        let cost = |remedy: &Remedy| (remedy.needs.len(), remedy.needs.iter().any(|need| need.key() == FLUSH.key()));
        let remedies: Vec<_> = remedies.into_iter().collect();
        let cheapest = |is_open: fn(&Need, &Effective) -> bool| {
            let is_open = |need: &Need| self.0.settings.get(need.key()).is_some_and(|now| is_open(need, now));
            let open = remedies.iter().map(|Remedy { needs, effect }| Remedy {
                needs: needs.iter().copied().filter(is_open).collect(),
                effect: effect.clone(),
            });
            open.filter(|remedy| !remedy.needs.is_empty()).min_by_key(cost)
        };
        let Some(Remedy { needs, effect }) = cheapest(|need, now| !need.is_met_by(&now.value)) else {
            return cheapest(|_, now| now.offered).map(Remedy::into_doubt).unwrap_or_default();
        };
        let words: Vec<_> =
            needs.iter().map(|need| format!("{need}{}", origin(&self.0.settings[need.key()]))).collect();
        Advice {
            changes: Some(needs.iter().map(|need| (need.key().into(), need.value())).collect()),
            sentence: format!("With {}, {effect}.", list(&words)),
        }
    }
}

/// Where to make the change, if that is in a file of the user's.
fn origin(setting: &Effective) -> String {
    setting.place_in_file().map(|place| format!(" ({place} has {})", setting.value)).unwrap_or_default()
}
