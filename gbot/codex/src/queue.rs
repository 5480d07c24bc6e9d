//! A thread's queue, in which each message gets a turn of its own.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Connection, Message, Page, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Queued {
    pub id: String,
    pub client_user_message_id: Option<String>,
    #[serde(default, skip_serializing)]
    input: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Added {
    queued_submission: Queued,
}

#[derive(Deserialize)]
struct Deleted {
    deleted: bool,
}

impl Queued {
    pub fn text(&self) -> String {
        Vec::from_iter(self.input.iter().filter_map(|part| part["text"].as_str())).join("\n")
    }
}

impl Connection {
    pub fn queue(
        &mut self,
        thread: &str,
        limit: usize,
        cursor: Option<&str>,
    ) -> Result<Page<Queued>> {
        self.call(
            "thread/queue/list",
            json!({"threadId": thread, "limit": limit, "cursor": cursor}),
        )
    }

    /// Takes a message out of the queue. False means that it had already left.
    pub fn dequeue(&mut self, thread: &str, submission: &str) -> Result<bool> {
        let params = json!({"threadId": thread, "queuedSubmissionId": submission});
        Ok(self.call::<Deleted>("thread/queue/delete", params)?.deleted)
    }

    pub(crate) fn enqueue(&mut self, thread: &str, message: &Message) -> Result<String> {
        Ok(self.call::<Added>("thread/queue/add", message.params(thread))?.queued_submission.id)
    }

    pub(crate) fn find_queued(&mut self, thread: &str, message_id: &str) -> Result<Option<String>> {
        let mut cursor = None;
        loop {
            let page = self.queue(thread, 100, cursor.as_deref())?;
            let mut entries = page.data.into_iter();
            let found = entries.find(|it| it.client_user_message_id.as_deref() == Some(message_id));
            if found.is_some() || page.next_cursor.is_none() || page.next_cursor == cursor {
                return Ok(found.map(|it| it.id));
            }
            cursor = page.next_cursor;
        }
    }
}
