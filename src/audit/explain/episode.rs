//! The facts about one election that dropped records, and the sentences that tell them.

use super::{
    phrases,
    story::{Deed, Reign, Scene, Story, Write},
};
use crate::{
    action::{Action, Elect},
    audit::words::capital,
    history::Election,
    node::{Node, Peer},
};

pub const UNCLEAN: &str = "unclean.leader.election.enable";

pub struct Episode<'a> {
    pub story: &'a Story<'a>,
    /// What was dropped, in order of time. Never empty.
    pub writes: Vec<Write>,
    /// The reign that began without them.
    pub winner: &'a Reign,
    /// The last reign that took any of them.
    pub writer: &'a Reign,
    /// The first unclean election since a broker last truly led. A dead broker can win one, and pass the lead on.
    pub unclean: Option<&'a Reign>,
    /// What destroyed data on the winner's disk since the first write, the worst first.
    pub damage: Vec<Deed<'a>>,
    /// The offset to which the winner had cut its own log, if that took any of them.
    pub truncated_to: Option<u64>,
    /// The controller still took the winner for a replica with every committed record.
    pub was_trusted: bool,
    /// What cost the leader before it the lead.
    pub downfall: Option<Deed<'a>>,
}

impl<'a> Episode<'a> {
    /// A follower that `cuts_blindly` can drop records that its leader holds.
    pub fn new(story: &'a Story<'a>, index: usize, mut writes: Vec<Write>, cuts_blindly: bool) -> Episode<'a> {
        writes.sort_by_key(|write| write.ack.us);
        let last = writes.iter().map(|write| write.reign).max().expect("an episode has writes");
        let (winner, writer) = (&story.reigns[index], &story.reigns[last]);
        // An ack can reach the history a moment after the fault that killed its broker.
        let since = writes[0].ack.us.min(story.scenes[writes[0].scene].us);
        let is_beyond = |to| writes.iter().any(|write| !write.ack.placed || write.ack.run.end() > to);
        let own_cuts = story
            .truncations
            .iter()
            .filter(|cut| cut.1 == winner.leader && (since..=winner.settled_us).contains(&cut.0));
        let last_state = story.scenes[writer.scenes.end - 1].state;
        let previous = (last..index).rfind(|&index| story.was_awake(&story.reigns[index])).unwrap_or(last);
        // A replica that has caught up with another leader since is whole again.
        let has_joined = |[before, now]: &[Scene; 2]| {
            let is_follower = now.state.leader.is_some_and(|leader| leader != winner.leader);
            is_follower && now.state.isr.contains(&winner.leader) && !before.state.isr.contains(&winner.leader)
        };
        let joined = story.scenes[..winner.scenes.start].array_windows().rfind(|scenes| has_joined(scenes));
        let exposed = story.deeds_within(joined.map_or(since, |[_, now]| now.us.max(since))..=winner.us);
        let mut damage: Vec<_> = exposed.filter(|deed| deed.damages(winner.leader)).collect();
        damage.sort_by_key(|deed| (matches!(deed.action, Action::PowerLoss(_)), deed.us));
        Episode {
            story,
            winner,
            writer,
            unclean: story.reigns[previous + 1..=index].iter().find(|reign| reign.election == Some(Election::Unclean)),
            damage,
            truncated_to: own_cuts.map(|cut| cut.2).min().filter(|&to| cuts_blindly && is_beyond(to)),
            was_trusted: last_state.isr.iter().chain(&last_state.elr).any(|&node| node == winner.leader),
            downfall: story.downfall(&story.reigns[previous]),
            writes,
        }
    }

    pub fn cause(&self) -> &'static str {
        match self.damage.first().map(|deed| deed.action) {
            _ if self.was_a_gamble() => "unclean-election",
            Some(Action::PowerLoss(_)) => "power-loss",
            Some(Action::Wipe(_)) => "wiped-disk",
            Some(_) => "corrupt-log",
            None if self.truncated_to.is_some() => "truncation",
            None if self.writes.iter().any(|write| self.is_late(write)) => "deposed-leader",
            None => "unreplicated-tail",
        }
    }

    /// The controller knew that the winner might lack committed records.
    fn was_a_gamble(&self) -> bool {
        self.unclean.is_some() && !self.was_trusted
    }

    /// The step that set it off.
    pub fn step(&self) -> Option<u32> {
        let damage = self.damage.first().copied().filter(|_| !self.was_a_gamble());
        let deed = damage.or(self.downfall).or_else(|| self.story.last_fault(self.winner.us));
        deed.and_then(|deed| deed.step)
    }

    /// Acked by a broker that was alive and had been deposed.
    fn is_late(&self, write: &Write) -> bool {
        let now = &self.story.scenes[self.story.scene_at(write.ack.us)];
        self.story.is_after_its_reign(write) && now.is_running(self.story.reigns[write.reign].leader)
    }

    /// The members of the ISR that were able to copy this write.
    pub fn copiers(&self, write: &Write) -> impl Iterator<Item = Node> {
        let (scene, leader) = (&self.story.scenes[write.scene], self.story.reigns[write.reign].leader);
        scene.state.isr.iter().copied().filter(move |&node| scene.can_copy(node, leader))
    }

    /// The step that asked for the unclean election, whatever the settings.
    pub fn forced_by(&self) -> Option<Deed<'a>> {
        let election = self.unclean?;
        let latest = self.story.deeds_within(self.story.end_of(self.writer)..=election.us).next();
        latest.filter(|deed| deed.elects(Elect::Unclean))
    }

    /// What kept the winner from copying this write.
    fn hindrance(&self, write: &Write) -> Option<Deed<'a>> {
        let (scene, winner) = (&self.story.scenes[write.scene], self.winner.leader);
        let (from, to) = (Peer::Node(self.story.reigns[write.reign].leader), Peer::Node(winner));
        let links = &scene.view.links;
        self.story.deeds_within(0..=write.ack.us).filter(|_| from != to).find(|deed| match deed.action {
            Action::Cut(_) => deed.disturbs(from, to) && !links.connects(from, to),
            Action::Delay { .. } => deed.disturbs(from, to) && !links.delay((from, to)).is_zero(),
            _ => deed.halts(winner) && !scene.is_running(winner),
        })
    }

    /// The steps that led to the election, and the election.
    pub fn tell(&self) -> String {
        let allowed = self
            .unclean
            .and_then(|election| self.story.deeds_within(0..=election.us).find(|deed| deed.sets(UNCLEAN).is_some()));
        let typical = [&self.writes[self.writes.len() / 2], &self.writes[self.writes.len() - 1]];
        let hindrance = typical.into_iter().find_map(|write| self.hindrance(write));
        let hindrance = hindrance.filter(|_| self.damage.is_empty() || !self.was_trusted);
        let causes = [hindrance, self.downfall, self.damage.first().copied(), self.forced_by().or(allowed)];
        let mut deeds: Vec<_> = causes.into_iter().flatten().collect();
        deeds.sort_by_key(|deed| (deed.us, deed.step));
        let mut clauses: Vec<_> = deeds.iter().map(phrases::deed).collect();
        clauses.dedup();
        let Reign { leader, epoch, election, log_end, .. } = self.winner;
        let offsets = self.writes.iter().filter(|write| write.ack.placed).map(|write| write.ack.run.offset);
        let lowest = offsets.min().unwrap_or(u64::MAX);
        let log = match (self.truncated_to, log_end) {
            (Some(to), _) if self.damage.is_empty() => format!(", which had cut its log to {to},"),
            (_, Some(end)) if *end <= lowest => format!(", whose log ended at {end},"),
            _ if self.story.was_awake(self.winner) => ", which did not hold them,".into(),
            _ => String::new(),
        };
        let how = election.map(|election| format!(" {}", election.how())).unwrap_or_default();
        let earlier = self.unclean.filter(|earlier| earlier.epoch != *epoch);
        let earlier =
            earlier.map(|it| format!(", after an unclean election for epoch {}", it.epoch)).unwrap_or_default();
        let election = format!("{leader}{log} was elected{how} for epoch {epoch}{earlier}.");
        match &clauses[..] {
            [] => format!("With no step to explain it, {election}"),
            [only] => format!("{}. Then {election}", capital(only)),
            [first @ .., last] => format!("{}, and {last}. Then {election}", capital(&first.join(", "))),
        }
    }
}
