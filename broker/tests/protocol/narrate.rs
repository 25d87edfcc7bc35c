//! Puts what the simulated world reports into the words of a story.

use std::collections::BTreeMap;

use broker::{
    batch,
    ids::{BrokerEpoch, NodeId, Offset},
    machine::{Note, Outcome},
    protocol::{Fetched, Response},
    sim::Report,
};

#[derive(Default)]
pub struct Narrator {
    pub tracing: bool,
    /// The story forges a message, to show that an invariant can fail.
    pub expects_breach: bool,
    /// What each unanswered request was about.
    pub questions: BTreeMap<u64, String>,
    epochs: BTreeMap<NodeId, BrokerEpoch>,
    offsets: BTreeMap<NodeId, (Offset, Offset)>,
}

pub fn letters(batches: &[u8], from: Offset) -> String {
    let values: Vec<_> = batch::records(batches, from).map(|(_, value)| String::from_utf8_lossy(value)).collect();
    if values.is_empty() { "nothing".into() } else { values.join(" ") }
}

impl Narrator {
    pub fn high_watermark(&self, broker: NodeId) -> Offset {
        self.offsets.get(&broker).map_or(Offset(0), |&(_, mark)| mark)
    }

    pub fn tell(&mut self, report: Report) -> Option<String> {
        match report {
            Report::Note(_, note) => self.note(note),
            Report::Answer(number, answer) => {
                Some(format!("{}: {}", self.questions.remove(&number)?, answer_in_words(answer)?))
            }
            Report::Breach(breach) if self.expects_breach => Some(format!("breach: {breach}")),
            Report::Breach(breach) => panic!("{breach}"),
        }
    }

    fn note(&mut self, note: Note) -> Option<String> {
        Some(match note {
            Note::Registration { broker, state } if self.epochs.insert(broker, state.epoch) != Some(state.epoch) => {
                format!("{broker} registers")
            }
            Note::Registration { broker, state } if state.fenced => format!("{broker} is fenced"),
            Note::Registration { broker, state } if !state.stopping => format!("{broker} is unfenced"),
            Note::Partition { state, .. } => {
                let leader = state.leader.map_or("nobody".into(), |leader| leader.to_string());
                let how = state.election.map_or(String::new(), |election| format!(" ({election:?})"));
                format!("{leader} leads epoch {}{how}, ISR {}, ELR {}", state.leader_epoch, state.isr, state.elr)
            }
            Note::Truncated { broker, to, .. } => format!("{broker} truncates to {to}"),
            Note::Replica { broker, log_end, high_watermark, .. } => {
                self.offsets.insert(broker, (log_end, high_watermark));
                return None;
            }
            Note::Trace { text, .. } if self.tracing => {
                let offsets =
                    self.offsets.iter().map(|(broker, (end, mark))| format!("  {broker} LEO {end} HW {mark}"));
                format!("{text:<48}{}", offsets.collect::<String>())
            }
            Note::Settled { first, count, outcome, .. } => {
                let records: String = (first..first + count).map(|record| char::from(b'a' + record as u8)).collect();
                match outcome {
                    Outcome::Acked { broker, at: Some(at) } => {
                        format!("{records}: acked by {broker} at offset {}", at.offset)
                    }
                    Outcome::Acked { broker, at: None } => format!("{records}: written to {broker}"),
                    Outcome::Failed(error) => format!("{records}: failed, {error}"),
                    Outcome::Unknown(error) => format!("{records}: unknown, {error}"),
                }
            }
            Note::Consumed { from, batches, .. } => {
                format!("the consumer reads {} from {from}", letters(&batches, from))
            }
            _ => return None,
        })
    }
}

fn answer_in_words(answer: Option<Response>) -> Option<String> {
    let Some(answer) = answer else { return Some("no connection".into()) };
    Some(match answer {
        Response::Produced(results) => match results[0] {
            Ok(at) => format!("acked at offset {}, epoch {}", at.offset, at.epoch),
            Err(error) => error.name().into(),
        },
        Response::Fetched(answers) => match &answers[0] {
            Ok(Fetched::Records { batches, .. }) => letters(batches, Offset(0)),
            Ok(other) => format!("{other:?}"),
            Err(error) => error.name().into(),
        },
        Response::IsrAltered(results) => results[0].as_ref().map_or_else(|error| error.name(), |_| "committed").into(),
        Response::Replica(replica) => format!("LEO {} HW {}", replica.log_end, replica.high_watermark),
        Response::Refused(error) => error.name().into(),
        _ => return None,
    })
}
