//! A turn, and which of its words answer which message.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Turn {
    pub id: String,
    #[serde(default)]
    pub status: TurnStatus,
    pub completed_at: Option<i64>,
    pub error: Option<TurnError>,
    #[serde(default)]
    pub items: Vec<Item>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum TurnStatus {
    #[default]
    InProgress,
    Completed,
    Failed,
    Interrupted,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct TurnError {
    #[serde(default)]
    pub message: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Item {
    UserMessage {
        id: String,
        client_id: Option<String>,
    },
    AgentMessage(Answer),
    #[serde(other)]
    Other,
}

/// One message of the agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub id: String,
    pub text: String,
    pub phase: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub answers: Vec<Answer>,
    /// The turn took in other messages too, so this may answer them as well, or instead.
    pub is_shared: bool,
}

impl Reply {
    pub fn text(&self) -> String {
        Vec::from_iter(self.answers.iter().map(|it| &*it.text)).join("\n\n")
    }
}

impl Item {
    fn id(&self) -> Option<&str> {
        match self {
            Self::UserMessage { id, .. } | Self::AgentMessage(Answer { id, .. }) => Some(id),
            Self::Other => None,
        }
    }

    fn is_from_user(&self) -> bool {
        matches!(self, Self::UserMessage { .. })
    }

    pub fn is_message(&self, message_id: &str) -> bool {
        matches!(self, Self::UserMessage { client_id: Some(id), .. } if id == message_id)
    }
}

impl Turn {
    pub fn with_id(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// A turn that another process is running reads as interrupted, but with no end.
    pub fn seen_from_outside(mut self) -> Self {
        if self.status == TurnStatus::Interrupted && self.completed_at.is_none() {
            self.status = TurnStatus::InProgress;
        }
        self
    }

    pub fn has_ended(&self) -> bool {
        self.status != TurnStatus::InProgress
    }

    pub fn holds(&self, message_id: &str) -> bool {
        self.items.iter().any(|item| item.is_message(message_id))
    }

    /// The history and the events overlap, so an item may come twice.
    pub fn add(&mut self, item: Item) {
        let Some(id) = item.id() else { return };
        match self.items.iter().rposition(|it| it.id() == Some(id)) {
            Some(at) => self.items[at] = item,
            None => self.items.push(item),
        }
    }

    /// The answers that follow a message, or with no message all of the turn's.
    pub fn reply(&self, message_id: Option<&str>) -> Reply {
        let Some(message_id) = message_id else {
            return Reply { answers: self.answers_in(&self.items), is_shared: false };
        };
        let Some(at) = self.items.iter().position(|it| it.is_message(message_id)) else {
            return Reply::default();
        };
        let after = self.items[at + 1..].split(Item::is_from_user);
        let answers = after.map(|run| self.answers_in(run)).find(|it| !it.is_empty());
        let is_shared = self.items.iter().filter(|it| it.is_from_user()).count() > 1;
        Reply { answers: answers.unwrap_or_default(), is_shared }
    }

    fn answers_in(&self, items: &[Item]) -> Vec<Answer> {
        let in_phase = |phase| {
            items.iter().filter_map(move |item| match item {
                Item::AgentMessage(it) if it.phase.as_deref() == phase => Some(it.clone()),
                _ => None,
            })
        };
        let marked = Vec::from_iter(in_phase(Some("final_answer")));
        // Some models mark nothing. Their last words are the answer, once no more can come.
        if marked.is_empty() && self.has_ended() {
            return Vec::from_iter(in_phase(None).next_back());
        }
        marked
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `>x` is the user's message x, `=x` a final answer, `~x` commentary and `x` has no phase.
    fn reply(status: &str, items: &str, message: &str) -> (String, bool) {
        let item = |word: &str| {
            let agent = |text: &str, phase: Option<&str>| json!({"type": "agentMessage", "id": word, "text": text, "phase": phase});
            match word.split_at(1) {
                (">", id) => json!({"type": "userMessage", "id": word, "clientId": id}),
                ("=", text) => agent(text, Some("final_answer")),
                ("~", text) => agent(text, Some("commentary")),
                _ => agent(word, None),
            }
        };
        let items = Vec::from_iter(items.split(' ').map(item));
        let turn = Turn::deserialize(json!({"id": "t", "status": status, "items": items})).unwrap();
        let reply = turn.reply(Some(message));
        (reply.text(), reply.is_shared)
    }

    #[test]
    fn a_reply_is_what_follows_its_message() {
        assert_eq!(reply("completed", ">a ~hm =one", "a"), ("one".into(), false));
        assert_eq!(reply("completed", ">a =one >b =two", "a"), ("one".into(), true));
        assert_eq!(reply("completed", ">a =one >b =two", "b"), ("two".into(), true));
        assert_eq!(reply("completed", ">a ~hm >b =both", "a"), ("both".into(), true));
        assert_eq!(reply("completed", ">a =one", "b"), (String::new(), false));
    }

    #[test]
    fn words_with_no_phase_count_once_the_turn_has_ended() {
        assert_eq!(reply("completed", ">a first last", "a").0, "last");
        assert_eq!(reply("inProgress", ">a first", "a").0, "");
    }
}
