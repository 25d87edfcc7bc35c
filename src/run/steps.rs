//! Plays a plan's steps, one after another, until they end or one of them has a problem.

use super::{
    Outcome, Script,
    select::Resolver,
    stage::Stage,
    stuck,
    wait::{self, BeforeFault},
    within,
};
use crate::{
    action::{Action, Flow},
    history::{
        Event,
        Process::{self, Down, Paused, Running},
    },
    node::{Node, Peer},
    plan::{Selector, Step, Term, Verb},
};

pub struct Player<'a> {
    stage: &'a Stage<'a>,
    resolver: Resolver,
    before_fault: BeforeFault,
}

impl<'a> Player<'a> {
    pub fn new(stage: &'a Stage<'a>, seed: u64) -> Player<'a> {
        let before_fault = BeforeFault::new(&stage.journal.view());
        Player { stage, resolver: Resolver::new(stage.cell.cluster, seed), before_fault }
    }

    pub async fn play(mut self, script: Script<'_>) -> Outcome {
        for number in 1.. {
            let Some(step) = script(&self.stage.journal.view()) else { break };
            self.play_step(number, &step).await?;
        }
        Ok(())
    }

    async fn play_step(&mut self, number: u32, step: &Step) -> Outcome {
        if let Step::Repeat { times, steps } = step {
            for step in (0..*times).flat_map(|_| steps) {
                Box::pin(self.play_step(number, step)).await?;
            }
            return Ok(());
        }
        self.stage.journal.record(Event::Step { number, text: step.to_string() });
        if is_fault_or_election(step) {
            self.before_fault = BeforeFault::new(&self.stage.journal.view());
        }
        self.carry_out(step).await.map_err(|problem| within(format_args!("step {number} ({step})"), problem))
    }

    async fn carry_out(&mut self, step: &Step) -> Outcome {
        let stage = self.stage;
        match step {
            Step::On(verb, selector) => self.on(*verb, selector).await,
            Step::Cut { from, to, one_way } => stage.act(Action::Cut(self.flows(from, to, *one_way)?)).await,
            Step::Delay { from, to, by } => {
                stage.act(Action::Delay { flows: self.flows(from, to, false)?, by_us: by.as_micros() as u64 }).await
            }
            Step::Reset { from, to } => stage.act(Action::Reset(self.flows(from, to, false)?)).await,
            Step::Heal => stage.act(Action::Heal).await,
            Step::Set(settings) => self.ask_controller(Action::Set(settings.clone())).await,
            Step::Elect(election) => self.ask_controller(Action::Elect(*election)).await,
            Step::Let(names) => {
                names.iter().try_for_each(|(name, selector)| self.resolver.name(name, selector, &stage.journal.view()))
            }
            Step::Sleep(time) => {
                tokio::time::sleep(*time).await;
                Ok(())
            }
            Step::Wait(step) => wait::wait(stage, step, &mut self.resolver, &self.before_fault).await,
            Step::Repeat { .. } => unreachable!("loops are unrolled by the caller"),
        }
    }

    async fn on(&mut self, verb: Verb, selector: &Selector) -> Outcome {
        let stage = self.stage;
        let states: &[Process] = match verb {
            Verb::Isolate => return self.isolate(selector).await,
            Verb::Kill | Verb::Stop => &[Running, Paused],
            Verb::Start => &[Down],
            Verb::Pause => &[Running],
            Verb::Resume => &[Paused],
            Verb::Restart | Verb::PowerLoss | Verb::Wipe | Verb::Corrupt => &[Running, Paused, Down],
        };
        let may_get = |node: Node| node.is_broker() || !matches!(verb, Verb::Wipe | Verb::Corrupt);
        let mut nodes = {
            let view = stage.journal.view();
            self.resolver.nodes(selector, &view, |node| may_get(node) && states.contains(&view.node(node).process))?
        };
        if !nodes.iter().all(|&node| may_get(node)) {
            return Err(stuck("it applies to brokers, and its selector matched the controller"));
        }
        // A role outlives its broker for a while, so a second blow at it would land on nothing, and yet pass.
        let by_role = selector.0.iter().any(|term| matches!(term, Term::Role(..)));
        if by_role && !matches!(verb, Verb::Start | Verb::Resume) && stage.those_in(&nodes, states).is_empty() {
            return Err(stuck(
                "it would do nothing, since a broker that is down or paused can keep its role. \
                 Name another broker, or wait for `leader: changed` before a second blow at the leader",
            ));
        }
        // The same bit would flip back.
        nodes.retain(|&node| verb != Verb::Corrupt || !stage.journal.view().node(node).corrupted);
        let action = match verb {
            Verb::Stop => return stage.stop(&nodes).await,
            Verb::Start => return stage.start(&nodes).await,
            Verb::Restart => {
                for node in nodes {
                    stage.stop(&[node]).await?;
                    stage.start(&[node]).await?;
                }
                return Ok(());
            }
            Verb::Kill => Action::Kill,
            Verb::Pause => Action::Pause,
            Verb::Resume => Action::Resume,
            Verb::PowerLoss => Action::PowerLoss,
            Verb::Wipe => Action::Wipe,
            Verb::Corrupt => Action::Corrupt,
            Verb::Isolate => unreachable!("it acts on links"),
        };
        stage.act_on(action, &nodes, states).await
    }

    async fn isolate(&mut self, selector: &Selector) -> Outcome {
        let inside = self.resolver.peers(selector, &self.stage.journal.view(), |_| true)?;
        let nodes = self.stage.cell.cluster.nodes().map(Peer::Node);
        let outside: Vec<_> = nodes.filter(|peer| !inside.contains(peer)).collect();
        self.stage.act(Action::Cut(between(&inside, &outside, false)?)).await
    }

    fn flows(&mut self, from: &Selector, to: &Selector, one_way: bool) -> Outcome<Vec<Flow>> {
        let view = self.stage.journal.view();
        // With `random` at either end, the two ends must differ.
        let swapped = from.0.contains(&Term::Random);
        let (first, second) = if swapped { (to, from) } else { (from, to) };
        let first = self.resolver.peers(first, &view, |_| true)?;
        let second = self.resolver.peers(second, &view, |node| first != [Peer::Node(node)])?;
        if swapped { between(&second, &first, one_way) } else { between(&first, &second, one_way) }
    }

    async fn ask_controller(&self, action: Action) -> Outcome {
        if self.stage.journal.view().node(Node::CONTROLLER).process != Running {
            return Err(stuck("it needs the controller, which is down or paused"));
        }
        self.stage.act(action).await
    }
}

fn between(from: &[Peer], to: &[Peer], one_way: bool) -> Outcome<Vec<Flow>> {
    let mut flows: Vec<_> =
        from.iter().flat_map(|&a| to.iter().map(move |&b| (a, b))).filter(|(a, b)| a != b).collect();
    if !one_way {
        flows.extend(flows.clone().into_iter().map(|(a, b)| (b, a)));
    }
    flows.sort();
    flows.dedup();
    if flows.is_empty() { Err(stuck("its selectors matched no link")) } else { Ok(flows) }
}

fn is_fault_or_election(step: &Step) -> bool {
    match step {
        Step::On(verb, _) => !matches!(verb, Verb::Start | Verb::Resume),
        Step::Cut { .. } | Step::Delay { .. } | Step::Reset { .. } | Step::Elect(_) => true,
        Step::Heal | Step::Set(_) | Step::Let(_) | Step::Repeat { .. } | Step::Sleep(_) | Step::Wait(_) => false,
    }
}
