//! One line of output from a verifiable producer or consumer.
//! Other lines are passed over, but one that is about a record and cannot be read is an error.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, de};

use crate::history::file::MAX_NUMBER;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    /// `producer_send_success`
    Acked(Record<'a>),
    /// `producer_send_error`, which names no partition.
    Errored {
        ms: Option<u64>,
        topic: Cow<'a, str>,
        value: Cow<'a, str>,
        error: Cow<'a, str>,
    },
    /// `record_data`, which a consumer prints only with `--verbose`.
    Read(Record<'a>),
    /// `records_consumed`, with a count above 0.
    Consumed,
    /// `partitions_assigned`
    Assigned(Vec<(String, u32)>),
    /// `startup_complete`
    Started,
    /// `shutdown_requested` or `shutdown_complete`
    Stopped,
    /// `tool_data`, in which a producer counts its acks.
    Total(u64),
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Record<'a> {
    /// Milliseconds since 1970.
    pub ms: Option<u64>,
    pub topic: Cow<'a, str>,
    pub partition: u32,
    /// Under `acks=0` the producer prints -1. A record that was read always has one.
    pub offset: Option<u64>,
    pub value: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Fields<'a> {
    timestamp: Scalar<'a>,
    name: Scalar<'a>,
    value: Scalar<'a>,
    topic: Scalar<'a>,
    partition: Scalar<'a>,
    offset: Scalar<'a>,
    count: Scalar<'a>,
    acked: Scalar<'a>,
    message: Scalar<'a>,
}

#[derive(Deserialize)]
struct Assignment {
    partitions: Vec<Place>,
}

#[derive(Deserialize)]
struct Place {
    topic: String,
    partition: u32,
}

impl Line<'_> {
    /// The JSON may follow a prefix, such as the time that `kubectl logs` adds.
    pub fn parse(line: &str) -> Result<Line<'_>, String> {
        let Some((start, _)) = line.match_indices('{').find(|(at, _)| opens_object(&line[at + 1..])) else {
            return if is_about_a_record(line) { Err("its start is missing".into()) } else { Ok(Line::Other) };
        };
        let json = &line[start..];
        let mut objects = serde_json::Deserializer::from_str(json).into_iter::<Fields>();
        let fields = match objects.next() {
            Some(Ok(fields)) if !is_about_a_record(&line[..start]) => fields,
            _ if is_about_a_record(line) => return Err("it is not whole JSON".into()),
            _ => return Ok(Line::Other),
        };
        if is_about_a_record(&json[objects.byte_offset()..]) {
            return Err("it runs into the next".into());
        }
        let Scalar::Text(name) = &fields.name else { return Ok(Line::Other) };
        Ok(match &**name {
            "producer_send_success" => Line::Acked(fields.record()?),
            "record_data" if fields.offset.number().is_none() => return Err("it has no `offset`".into()),
            "record_data" => Line::Read(fields.record()?),
            "producer_send_error" => Line::Errored {
                ms: fields.timestamp.number(),
                topic: fields.topic.text(),
                value: fields.value.text(),
                error: fields.message.text(),
            },
            "records_consumed" if fields.count.number() > Some(0) => Line::Consumed,
            "partitions_assigned" => {
                serde_json::from_str(&json[..objects.byte_offset()]).map_or(Line::Other, |Assignment { partitions }| {
                    Line::Assigned(partitions.into_iter().map(|at| (at.topic, at.partition)).collect())
                })
            }
            "startup_complete" => Line::Started,
            "shutdown_requested" | "shutdown_complete" => Line::Stopped,
            "tool_data" => fields.acked.number().map_or(Line::Other, Line::Total),
            _ => Line::Other,
        })
    }
}

fn opens_object(after_brace: &str) -> bool {
    after_brace.trim_ascii_start().starts_with('"')
}

fn is_about_a_record(text: &str) -> bool {
    !text.is_empty() && (text.contains("\"producer_send_") || text.contains("\"record_data\""))
}

impl<'a> Fields<'a> {
    fn record(self) -> Result<Record<'a>, String> {
        let partition = self.partition.number().and_then(|number| u32::try_from(number).ok());
        let offset = self.offset.number();
        if offset.is_none() && !matches!(self.offset, Scalar::Absent | Scalar::Null | Scalar::Integer(..0)) {
            return Err("its `offset` is not one".into());
        }
        if matches!(self.value, Scalar::Absent) {
            return Err("it has no `value`".into());
        }
        Ok(Record {
            ms: self.timestamp.number(),
            partition: partition.ok_or("it has no valid `partition`")?,
            topic: self.topic.text(),
            offset,
            value: self.value.text(),
        })
    }
}

/// Ports of the tools to other languages differ in which fields they quote.
#[derive(Default)]
enum Scalar<'a> {
    #[default]
    Absent,
    Null,
    Integer(i128),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    fn number(&self) -> Option<u64> {
        let number = match self {
            Scalar::Integer(number) => u64::try_from(*number).ok(),
            Scalar::Text(text) => text.parse().ok(),
            Scalar::Absent | Scalar::Null => None,
        };
        number.filter(|&number| number <= MAX_NUMBER)
    }

    fn text(self) -> Cow<'a, str> {
        match self {
            Scalar::Text(text) => text,
            Scalar::Integer(number) => number.to_string().into(),
            Scalar::Absent | Scalar::Null => "".into(),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl<'de> de::Visitor<'de> for ScalarVisitor {
    type Value = Scalar<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string, a number or null")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Scalar::Null)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Scalar::Text(number.to_string().into()))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Scalar::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Scalar::Text(text.to_owned().into()))
    }
}
