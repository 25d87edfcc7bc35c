//! Gives one machine the real clock and real connections. Handlers only enqueue, so the machine
//! sees one input at a time, and a request that was read is served even if its sender has gone.

use std::{collections::BTreeMap, io, pin::pin, time::Duration};

use anyhow::Result;
use futures_util::StreamExt;
use tokio::{
    sync::{mpsc, oneshot},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until},
};

use super::{Network, Server, frame};
use crate::{
    ids::Time,
    machine::{ConnectionEvent, ConnectionId, Context, Input, Machine, Note, Output, Ticket},
    protocol::{Request, Response},
};

/// Keeps a far-off wake-up within what a timer can hold.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

enum Message {
    Input(Input),
    Serve(Request, oneshot::Sender<Response>),
}

#[derive(Clone)]
pub struct Handle(mpsc::UnboundedSender<Message>);

impl Handle {
    pub fn input(&self, input: Input) {
        _ = self.0.send(Message::Input(input));
    }

    /// `None` means that the machine hung up.
    pub(super) async fn serve(&self, request: Request) -> Option<Response> {
        let (reply, response) = oneshot::channel();
        self.0.send(Message::Serve(request, reply)).ok()?;
        response.await.ok()
    }
}

pub struct Driver {
    machine: Box<dyn Machine>,
    network: Network,
    server: Option<Server>,
    handle: Handle,
    inbox: mpsc::UnboundedReceiver<Message>,
    tickets_issued: u64,
    replies: BTreeMap<Ticket, oneshot::Sender<Response>>,
    connections: BTreeMap<ConnectionId, (mpsc::UnboundedSender<Request>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Driver {
    /// A client has no server.
    pub fn new(machine: Box<dyn Machine>, network: Network, server: Option<Server>) -> Driver {
        let (sender, inbox) = mpsc::unbounded_channel();
        let (replies, connections, tasks) = Default::default();
        Driver {
            machine,
            network,
            server,
            handle: Handle(sender),
            inbox,
            tickets_issued: 0,
            replies,
            connections,
            tasks,
        }
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Returns when the machine exits. Each note is passed on before any message that followed it leaves.
    pub async fn run(mut self, mut on_note: impl FnMut(Note) -> io::Result<()>) -> Result<()> {
        let began = Instant::now();
        let mut cx = Context::default();
        let (mut timer, mut armed_for) = (pin!(sleep_until(began)), Time::ZERO);
        loop {
            let input = tokio::select! {
                biased;
                () = &mut timer => Input::Tick,
                Some(message) = self.inbox.recv() => self.admit(message),
                Some(ended) = self.tasks.join_next() => match ended {
                    Err(error) if error.is_panic() => return Err(error.into()),
                    _ => continue,
                },
            };
            let was_tick = matches!(input, Input::Tick);
            cx.feed(&mut *self.machine, Time::ZERO + began.elapsed(), input)?;
            if was_tick || cx.wake < armed_for {
                armed_for = cx.wake;
                timer.as_mut().reset(began + (cx.now + LONGEST_SLEEP).min(cx.wake).since_zero());
            }
            for output in cx.outputs.drain(..) {
                match output {
                    Output::Open(id) => self.open(id),
                    Output::Send(id, request) => _ = self.connections.get(&id).map(|(queue, _)| queue.send(request)),
                    Output::Close(id) => self.connections.remove(&id).into_iter().for_each(|(_, task)| task.abort()),
                    Output::Reply(ticket, response) => _ = self.replies.remove(&ticket).map(|to| to.send(response)),
                    Output::HangUp(ticket) => drop(self.replies.remove(&ticket)),
                    Output::Note(note) => on_note(note)?,
                    Output::Listen => {
                        if let Some(server) = self.server.take() {
                            self.tasks.spawn(server.listen(self.handle.clone())?);
                        }
                    }
                    Output::Exit => return Ok(()),
                }
            }
        }
    }

    fn admit(&mut self, message: Message) -> Input {
        match message {
            Message::Input(input) => input,
            Message::Serve(request, reply) => {
                self.tickets_issued += 1;
                self.replies.insert(Ticket(self.tickets_issued), reply);
                Input::Request(Ticket(self.tickets_issued), request)
            }
        }
    }

    fn open(&mut self, id: ConnectionId) {
        let (queue, requests) = mpsc::unbounded_channel();
        let (network, handle) = (self.network.clone(), self.handle.clone());
        let task = self.tasks.spawn(async move {
            let tell = |event| handle.input(Input::Connection(id, event));
            // However a connection ends, the machine's remedy is the same.
            _ = converse(&network, id, requests, tell).await;
            tell(ConnectionEvent::Closed);
        });
        self.connections.insert(id, (queue, task));
    }
}

async fn converse(
    network: &Network,
    id: ConnectionId,
    mut requests: mpsc::UnboundedReceiver<Request>,
    tell: impl Fn(ConnectionEvent),
) -> Result<()> {
    let (reader, mut writer) = tokio::io::split(network.open_stream(id.to).await?);
    tell(ConnectionEvent::Opened);
    let write = async {
        while let Some(request) = requests.recv().await {
            let gets_answer = request.gets_answer();
            frame::write(&mut writer, request).await?;
            if !gets_answer {
                tell(ConnectionEvent::Response(Response::Silence));
            }
        }
        Ok(())
    };
    let read = async {
        let mut responses = frame::read(reader);
        while let Some(response) = responses.next().await {
            tell(ConnectionEvent::Response(response?));
        }
        Ok(())
    };
    tokio::select! {
        biased;
        ended = read => ended,
        ended = write => ended,
    }
}
