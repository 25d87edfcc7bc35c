//! The interface for people with `curl`. Each route turns into one of the protocol's own requests.

use std::{fmt::Display, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, State, rejection::BytesRejection},
    http::StatusCode,
    response::IntoResponse,
    routing::get,
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Handle;
use crate::{
    batch::{self, Builder},
    ids::{BrokerSet, NodeId, Offset},
    metadata::Partition,
    protocol::{Acks, Error, Fetch, Fetched, Fetcher, PartitionBatch, Position, Produce, Request, Response},
};

/// Even a body of nothing but empty records then fits one batch.
const MAX_BODY_BYTES: usize = 2 << 20;
const FETCH_BYTES: u64 = 1 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub fn routes() -> Router<Handle> {
    let routes = "use GET /cluster, GET /partitions/N, or GET or POST /partitions/N/records";
    Router::new()
        .route("/cluster", get(cluster))
        .route("/partitions/{partition}", get(describe))
        .route("/partitions/{partition}/records", get(fetch).post(produce).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)))
        .method_not_allowed_fallback(async move || {
            Refusal(StatusCode::METHOD_NOT_ALLOWED, "INVALID_REQUEST", routes.into())
        })
        .fallback(async move || Refusal(StatusCode::NOT_FOUND, "INVALID_REQUEST", routes.into()))
}

/// A status, the error's name in Kafka, and the reason in words.
pub struct Refusal(StatusCode, &'static str, String);

impl Refusal {
    pub fn bad_request(reason: impl Display) -> Refusal {
        Refusal(StatusCode::BAD_REQUEST, Error::InvalidRequest.name(), reason.to_string())
    }

    fn unexpected(response: Response) -> Refusal {
        if let Response::Refused(error) = response { error.into() } else { Error::InvalidRequest.into() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let (status, way_out) = match error {
            Error::UnknownTopicOrPartition => (StatusCode::NOT_FOUND, ": GET /cluster lists them"),
            Error::NotLeaderOrFollower => (StatusCode::MISDIRECTED_REQUEST, ": GET /cluster names the leader"),
            Error::InvalidRequest => (StatusCode::BAD_REQUEST, ": ask a broker"),
            Error::RequestTimedOut => (StatusCode::GATEWAY_TIMEOUT, ""),
            _ => (StatusCode::SERVICE_UNAVAILABLE, ""),
        };
        Refusal(status, error.name(), format!("{error}{way_out}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> axum::response::Response {
        (self.0, Json(json!({"error": self.1, "reason": self.2}))).into_response()
    }
}

pub async fn ask(machine: &Handle, request: Request) -> Result<Response, Refusal> {
    machine.serve(request).await.ok_or(Error::NotLeaderOrFollower.into())
}

async fn cluster(State(machine): State<Handle>) -> Result<Json<Value>, Refusal> {
    let metadata = match ask(&machine, Request::Metadata).await? {
        Response::Metadata(metadata) => metadata,
        other => return Err(Refusal::unexpected(other)),
    };
    let broker = |id: NodeId| {
        let known = metadata.registration(id)?;
        Some(json!({"broker": id.to_string(), "epoch": known.epoch, "fenced": known.fenced}))
    };
    let brokers: Vec<Value> = (1..NodeId::COUNT as u8).map(NodeId::new).filter_map(broker).collect();
    let partitions: Vec<Value> =
        metadata.partitions.iter().enumerate().map(|(index, state)| summary(index, state)).collect();
    Ok(Json(json!({"brokers": brokers, "partitions": partitions})))
}

async fn describe(State(machine): State<Handle>, Path(partition): Path<usize>) -> Result<Json<Value>, Refusal> {
    let replica = match ask(&machine, Request::Describe { partition }).await? {
        Response::Replica(replica) => replica,
        other => return Err(Refusal::unexpected(other)),
    };
    let mut summary = summary(partition, &replica.partition);
    summary["log_end"] = replica.log_end.0.into();
    summary["high_watermark"] = replica.high_watermark.0.into();
    Ok(Json(summary))
}

fn summary(index: usize, partition: &Partition) -> Value {
    let names = |set: BrokerSet| -> Vec<String> {
        partition.replicas.iter().filter(|&&broker| set.contains(broker)).map(NodeId::to_string).collect()
    };
    json!({
        "partition": index,
        "leader": partition.leader.map(|leader| leader.to_string()),
        "leader_epoch": partition.leader_epoch,
        "replicas": names(partition.assigned()),
        "isr": names(partition.isr),
        "osr": names(partition.assigned() - partition.isr),
        "elr": names(partition.elr),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProduceBody {
    records: Vec<String>,
    #[serde(default)]
    acks: Value,
}

/// The body is read as JSON whatever its content type, since `curl -d` calls it a form.
async fn produce(
    State(machine): State<Handle>,
    Path(partition): Path<usize>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    let body = body.map_err(|error| {
        Refusal(error.status(), "INVALID_REQUEST", format!("{error}: send at most {MAX_BODY_BYTES} bytes at a time"))
    })?;
    let example = r#"send {"records": ["a", "b"], "acks": "all"}"#;
    let ProduceBody { records, acks } =
        serde_json::from_slice(&body).map_err(|error| Refusal::bad_request(format!("{error}: {example}")))?;
    let acks = match acks.to_string().trim_matches('"') {
        "0" => Acks::None,
        "1" => Acks::Leader,
        "all" | "-1" | "null" => Acks::All,
        _ => return Err(Refusal::bad_request("acks must be 0, 1 or \"all\"")),
    };
    if records.is_empty() {
        return Err(Refusal::bad_request(format!("there are no records: {example}")));
    }
    let mut builder = Builder::with_capacity(body.len());
    records.iter().for_each(|record| builder.push(record.as_bytes()));
    let batches = vec![PartitionBatch { partition, batch: builder.finish(None) }];
    match ask(&machine, Request::Produce(Produce { acks, timeout: LONGEST_WAIT, batches })).await? {
        Response::Silence => Ok(Json(json!({"count": records.len()}))),
        Response::Produced(mut results) if results.len() == 1 => {
            let at = results.remove(0)?;
            Ok(Json(json!({"count": records.len(), "offset": at.offset, "leader_epoch": at.epoch})))
        }
        other => Err(Refusal::unexpected(other)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FetchQuery {
    offset: u64,
    wait_ms: u64,
}

#[derive(Serialize)]
struct Page {
    high_watermark: Offset,
    records: Vec<Record>,
}

#[derive(Serialize)]
struct Record {
    offset: Offset,
    value: String,
}

async fn fetch(
    State(machine): State<Handle>,
    Path(partition): Path<usize>,
    Query(query): Query<FetchQuery>,
) -> Result<Json<Page>, Refusal> {
    let offset = Offset(query.offset);
    let fetch = Fetch {
        by: Fetcher::Consumer { rack: None },
        max_wait: Duration::from_millis(query.wait_ms).min(LONGEST_WAIT),
        min_bytes: 1,
        max_bytes: FETCH_BYTES,
        positions: vec![Position { partition, offset, leader_epoch: None, last_epoch: None }],
    };
    let answer = match ask(&machine, Request::Fetch(fetch)).await? {
        Response::Fetched(mut answers) if answers.len() == 1 => answers.remove(0)?,
        other => return Err(Refusal::unexpected(other)),
    };
    let Fetched::Records { high_watermark, batches } = answer else {
        let reason = format!("offset {offset} is past the end of the log");
        return Err(Refusal(StatusCode::RANGE_NOT_SATISFIABLE, "OFFSET_OUT_OF_RANGE", reason));
    };
    let record = |(offset, value)| Record { offset, value: String::from_utf8_lossy(value).into_owned() };
    Ok(Json(Page { high_watermark, records: batch::records(&batches, offset).map(record).collect() }))
}
