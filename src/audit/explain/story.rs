//! One partition's side of a run: who led it, who could copy from whom, and what each step did.

use std::ops::Range;

use crate::{
    action::{Action, Elect, Flow},
    history::{Election, Entry, Event, PartitionState, Process, View},
    node::{Node, Peer},
};

pub struct Story<'a> {
    /// In order of time, like all that follows.
    pub scenes: Vec<Scene<'a>>,
    pub reigns: Vec<Reign>,
    pub deeds: Vec<Deed<'a>>,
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
    pub fn of(entries: &'a [Entry], partition: u32) -> Story<'a> {
        let mut story = Story { scenes: Vec::new(), reigns: Vec::new(), deeds: Vec::new(), truncations: Vec::new() };
        let (mut view, mut state, mut step, mut text) = (View::default(), None, None, "");
        let mut took_lead = Vec::new();
        for &Entry { us, ref event } in entries {
            match event {
                Event::Step { number, text: written } => (step, text) = (Some(*number), written),
                Event::Ending => (step, text) = (None, ""),
                &Event::TookLead { broker, partition: of, epoch, log_end } if of == partition => {
                    took_lead.push((broker, epoch, log_end));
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
            let own = took_lead.iter().find(|(broker, epoch, _)| (*broker, *epoch) == (reign.leader, reign.epoch));
            reign.log_end = own.map(|(_, _, log_end)| *log_end);
        }
        story
    }

    fn add_scene(&mut self, scene: Scene<'a>) {
        let (index, &PartitionState { leader, epoch, election, .. }) = (self.scenes.len(), scene.state);
        match (leader, self.reigns.last_mut()) {
            (Some(leader), Some(reign)) if (reign.leader, reign.scenes.end) == (leader, index) => reign.scenes.end += 1,
            (Some(leader), _) => {
                let scenes = index..index + 1;
                self.reigns.push(Reign { us: scene.us, leader, epoch, election, scenes, log_end: None });
            }
            (None, _) => {}
        }
        self.scenes.push(scene);
    }

    /// The index of the scene at this moment. There must be one.
    pub fn scene_at(&self, us: u64) -> usize {
        self.scenes.partition_point(|scene| scene.us <= us).saturating_sub(1)
    }

    /// When the controller took the lead away, if it did.
    pub fn end_of(&self, reign: &Reign) -> u64 {
        self.scenes.get(reign.scenes.end).map_or(u64::MAX, |scene| scene.us)
    }

    /// A broker that is dead or frozen can be elected, and deposed, without ever knowing it.
    pub fn was_awake(&self, reign: &Reign) -> bool {
        let scenes = &self.scenes[reign.scenes.clone()];
        reign.log_end.is_some() || scenes.iter().any(|scene| scene.is_running(reign.leader))
    }

    /// The latest first.
    pub fn deeds_within(&self, times: std::ops::RangeInclusive<u64>) -> impl Iterator<Item = Deed<'a>> {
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
        self.damages(broker) || matches!(self.action, Action::Kill(nodes) if nodes.contains(&broker))
    }

    /// It ended or froze this broker's process.
    pub fn halts(&self, broker: Node) -> bool {
        self.crashes(broker)
            || matches!(self.action, Action::Stop(nodes) | Action::Pause(nodes) if nodes.contains(&broker))
    }

    /// It cut, slowed or reset the link between these two.
    pub fn disturbs(&self, a: Peer, b: Peer) -> bool {
        self.flows().iter().any(|&flow| flow == (a, b) || flow == (b, a))
    }

    pub fn flows(&self) -> &'a [Flow] {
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
