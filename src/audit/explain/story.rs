//! One partition's side of a run: who led it, who could copy from whom, and what each step did.

use std::{
    collections::BTreeMap,
    ops::{Range, RangeInclusive},
};

use crate::{
    action::{Action, Elect, Flow},
    audit::ledger::Ack,
    history::{Election, Entry, Event, PartitionState, Process, View},
    node::{Node, Peer},
};

/// News of an election can take this long to reach its winner, or the history.
pub const NEWS_DELAY_US: u64 = 250_000;

#[derive(Default)]
pub struct Story<'a> {
    /// In order of time, like all that follows.
    pub scenes: Vec<Scene<'a>>,
    pub reigns: Vec<Reign>,
    pub deeds: Vec<Deed<'a>>,
    /// The `let` steps, as the plan has them.
    pub lets: Vec<&'a str>,
    /// When, by whom, and to which offset.
    pub truncations: Vec<(u64, Node, u64)>,
}

/// How things stood from `us` on.
pub struct Scene<'a> {
    pub us: u64,
    pub state: &'a PartitionState,
    /// Of the nodes and links only.
    pub view: View,
}

/// One broker's time as leader, as the controller saw it.
pub struct Reign {
    pub us: u64,
    pub leader: Node,
    pub epoch: u32,
    pub election: Option<Election>,
    pub scenes: Range<usize>,
    /// Where its log ended when it took the lead, if it said so.
    pub log_end: Option<u64>,
    /// When it said so, or else when it was elected.
    pub settled_us: u64,
    pub lowest_acked: Option<u64>,
}

/// Records that a leader took.
#[derive(Clone, Copy)]
pub struct Write {
    pub ack: Ack,
    /// The index of that leader's reign.
    pub reign: usize,
    /// The index of the scene in which it took them, or of its last, if it was deposed by then.
    pub scene: usize,
}

#[derive(Clone, Copy)]
pub struct Deed<'a> {
    pub us: u64,
    /// `None` in the ending.
    pub step: Option<u32>,
    /// The step as the plan has it.
    pub text: &'a str,
    pub action: &'a Action,
}

impl<'a> Story<'a> {
    pub fn of(entries: &'a [Entry], partition: u32, acks: &[Ack]) -> Story<'a> {
        let mut story = Story::default();
        let (mut view, mut state, mut step, mut text) = (View::default(), None, None, "");
        let mut took_lead = BTreeMap::new();
        let mut earliest = 0;
        for Entry { us, event } in entries {
            // A step can follow an election within the microsecond, and must not pass for its cause.
            let us = *us.max(&earliest);
            earliest = us.saturating_add(1);
            match event {
                Event::Step { number, text: written } => {
                    (step, text) = (Some(*number), written);
                    story.lets.extend(text.strip_prefix("let:"));
                }
                Event::Ending => (step, text) = (None, ""),
                &Event::TookLead { broker, partition: of, epoch, log_end } if of == partition => {
                    took_lead.insert((broker, epoch), (log_end, us));
                }
                &Event::Truncated { broker, partition: of, to } if of == partition => {
                    story.truncations.push((us, broker, to));
                }
                Event::Partition(changed) if changed.partition == partition => {
                    state = Some(changed);
                    story.add_scene(Scene { us, state: changed, view: view.clone() });
                }
                Event::Action(_) | Event::Registration { .. } => {
                    view.apply(event);
                    if let Event::Action(action) = event {
                        story.deeds.push(Deed { us, step, text, action });
                    }
                    if let Some(state) = state {
                        story.add_scene(Scene { us, state, view: view.clone() });
                    }
                }
                _ => {}
            }
        }
        for reign in &mut story.reigns {
            if let Some(&(log_end, us)) = took_lead.get(&(reign.leader, reign.epoch)) {
                (reign.log_end, reign.settled_us) = (Some(log_end), us.max(reign.us));
            }
        }
        for ack in acks.iter().filter(|ack| ack.placed && ack.broker.is_some()) {
            if let Some(write) = story.locate(*ack) {
                let lowest = story.reigns[write.reign].lowest_acked.get_or_insert(u64::MAX);
                *lowest = ack.run.offset.min(*lowest);
            }
        }
        story
    }

    /// Who took these records, and in which scene.
    pub fn locate(&self, ack: Ack) -> Option<Write> {
        let reigns = &self.reigns;
        let begun = reigns.partition_point(|reign| reign.us <= ack.us);
        let took_it = |&index: &usize| {
            let reign = &reigns[index];
            ack.broker.is_none_or(|broker| broker == reign.leader) && ack.epoch.is_none_or(|epoch| epoch >= reign.epoch)
        };
        let soon = (begun..reigns.len()).take_while(|&index| reigns[index].us - ack.us <= NEWS_DELAY_US);
        let reign = begun.checked_sub(1).into_iter().chain(soon).chain((0..begun).rev()).find(took_it)?;
        let scenes = &reigns[reign].scenes;
        Some(Write { ack, reign, scene: self.scene_at(ack.us).clamp(scenes.start, scenes.end - 1) })
    }

    fn add_scene(&mut self, scene: Scene<'a>) {
        let (index, &PartitionState { leader, epoch, election, .. }) = (self.scenes.len(), scene.state);
        match (leader, self.reigns.last_mut()) {
            (Some(leader), Some(reign)) if (reign.leader, reign.scenes.end) == (leader, index) => reign.scenes.end += 1,
            (Some(leader), _) => {
                let scenes = index..index + 1;
                self.reigns.push(Reign {
                    us: scene.us,
                    leader,
                    epoch,
                    election,
                    scenes,
                    log_end: None,
                    settled_us: scene.us,
                    lowest_acked: None,
                });
            }
            (None, _) => {}
        }
        self.scenes.push(scene);
    }

    /// The index of the scene at this moment. There must be one.
    pub fn scene_at(&self, us: u64) -> usize {
        self.scenes.partition_point(|scene| scene.us <= us).saturating_sub(1)
    }

    /// The scene after the last never starts.
    pub fn start_of(&self, scene: usize) -> u64 {
        self.scenes.get(scene).map_or(u64::MAX, |scene| scene.us)
    }

    /// When the controller took the lead away, if it did.
    pub fn end_of(&self, reign: &Reign) -> u64 {
        self.start_of(reign.scenes.end)
    }

    /// Kafka can raise the epoch within a reign.
    pub fn epoch_of(&self, write: &Write) -> u32 {
        write.ack.epoch.unwrap_or(self.scenes[write.scene].state.epoch)
    }

    pub fn is_after_its_reign(&self, write: &Write) -> bool {
        write.ack.us > self.end_of(&self.reigns[write.reign])
    }

    /// The step that cost this reign's leader the lead. It can come before the election.
    pub fn downfall(&self, reign: &Reign) -> Option<Deed<'a>> {
        let (leader, after) = (reign.leader, self.scenes.get(reign.scenes.end)?);
        let in_touch = self.scenes[..=reign.scenes.start].iter().rfind(|scene| scene.hears_news(leader));
        let since = in_touch.map_or(0, |scene| scene.us);
        let latest = |wanted: &dyn Fn(&Deed) -> bool| self.deeds_within(since..=after.us).find(|deed| wanted(deed));
        // A leader that is fenced leaves the ISR. One that only hands over stays.
        if after.state.leader.is_some() && after.state.isr.contains(&leader) {
            return latest(&|deed| deed.elects(Elect::Preferred));
        }
        let disturbs = |deed: &Deed| deed.disturbs(Peer::Node(leader), Peer::Node(Node::CONTROLLER));
        latest(&|deed| deed.halts(leader) || matches!(deed.action, Action::Cut(_)) && disturbs(deed))
            .or_else(|| latest(&|deed| deed.halts(Node::CONTROLLER) || disturbs(deed)))
    }

    /// A broker that is dead, frozen or cut off can be elected, and deposed, without ever knowing it.
    pub fn was_awake(&self, reign: &Reign) -> bool {
        let in_touch = reign.scenes.clone().filter(|&scene| self.scenes[scene].hears_news(reign.leader));
        let time_in_touch: u64 = in_touch.map(|scene| self.start_of(scene + 1) - self.start_of(scene)).sum();
        reign.log_end.or(reign.lowest_acked).is_some() || time_in_touch >= NEWS_DELAY_US
    }

    /// The latest first.
    pub fn deeds_within(&self, times: RangeInclusive<u64>) -> impl Iterator<Item = Deed<'a>> {
        self.deeds.iter().rev().filter(move |deed| times.contains(&deed.us)).copied()
    }

    pub fn last_fault(&self, until: u64) -> Option<Deed<'a>> {
        self.deeds_within(0..=until).find(Deed::is_fault)
    }
}

impl Scene<'_> {
    pub fn is_running(&self, node: Node) -> bool {
        self.view.node(node).process == Process::Running
    }

    /// It would learn of an election.
    pub fn hears_news(&self, broker: Node) -> bool {
        self.view.node(broker).is_serving() && self.view.reaches_controller(broker)
    }

    pub fn holds_writes_to(&self, broker: Node) -> bool {
        self.view.links.holds((Peer::Clients, Peer::Node(broker)))
    }

    pub fn can_copy(&self, follower: Node, leader: Node) -> bool {
        follower == leader
            || self.is_running(follower) && self.view.links.connects(Peer::Node(follower), Peer::Node(leader))
    }
}

impl<'a> Deed<'a> {
    pub fn is_fault(&self) -> bool {
        !matches!(self.action, Action::Start(_) | Action::Resume(_) | Action::Heal | Action::Set(_))
    }

    /// It destroyed data on this broker's disk.
    pub fn damages(&self, broker: Node) -> bool {
        matches!(self.action, Action::PowerLoss(nodes) | Action::Wipe(nodes) | Action::Corrupt(nodes) if nodes.contains(&broker))
    }

    /// It ended this broker's process without a clean shutdown.
    pub fn crashes(&self, broker: Node) -> bool {
        self.action.kills() && self.action.nodes().contains(&broker)
    }

    /// It ended or froze this broker's process.
    pub fn halts(&self, broker: Node) -> bool {
        self.crashes(broker)
            || matches!(self.action, Action::Stop(nodes) | Action::Pause(nodes) if nodes.contains(&broker))
    }

    /// It halted this broker, or disturbed any of its links.
    pub fn touches(&self, broker: Node) -> bool {
        self.halts(broker) || self.flows().iter().any(|&(from, to)| [from, to].contains(&Peer::Node(broker)))
    }

    /// It cut, slowed or reset the link between these two.
    pub fn disturbs(&self, a: Peer, b: Peer) -> bool {
        self.flows().iter().any(|&flow| flow == (a, b) || flow == (b, a))
    }

    fn flows(&self) -> &'a [Flow] {
        match self.action {
            Action::Cut(flows) | Action::Delay { flows, .. } | Action::Reset(flows) => flows,
            _ => &[],
        }
    }

    pub fn elects(&self, election: Elect) -> bool {
        *self.action == Action::Elect(election)
    }

    /// The value that it gave this setting.
    pub fn sets(&self, key: &str) -> Option<&'a str> {
        match self.action {
            Action::Set(settings) => settings.get(key).map(String::as_str),
            _ => None,
        }
    }
}
