//! The box gateway, behind the proxy that routes to it.

use serde_json::{Value, json};

use crate::{Bot, Request, Store, Transport, http::Response, script::merged, store::Submission};

const SKILL_LIMIT: usize = 100_000;

pub fn answer(store: &mut Store, request: &Request) -> Response {
    if store.asleep_for > 0 {
        return Response::new(417, "")
            .with_header("x-anyrun-error-source", "anyrun-proxy")
            .with_header("x-anyrun-failure-reason", "pod_hibernated");
    }
    let is_routed = request.path.starts_with(&format!("/box-{}/", store.box_number))
        && request.header("x-anyrun-port-token") == store.port_token;
    if !is_routed {
        return Response::new(404, "The request could not be routed");
    }
    if request.header("authorization") != format!("Bearer {}", store.box_token) {
        return error(401, "unauthorized");
    }
    if std::mem::take(&mut store.stumbles) {
        return error(500, "still starting");
    }
    call(store, request).map_or_else(|refusal| refusal, |result| Response::new(200, result))
}

fn call(store: &mut Store, request: &Request) -> Result<Value, Response> {
    let body = &request.body;
    let creates_on_server = store.account == crate::Account::ServerRun;
    Ok(match request.method() {
        "health" => json!({"ok": true, "isBusy": store.bots.iter().any(|it| it.running_turns > 0)}),
        "listAgents" => store.box_copy.as_ref().unwrap_or(&store.bots).iter().map(agent).collect(),
        "sendPrompt" => send(store, request)?,
        "promptAcceptanceStatus" => match store.remembered(request.text("clientNonce")) {
            Some((prompt, status)) => {
                let code = (*status == "rejected").then_some("USAGE_LIMIT");
                let record =
                    json!({"status": status, "agentId": prompt.bot_id, "rejectionCode": code});
                json!({"outcome": "found", "record": record})
            }
            None if store.ledger_has_dropped => json!({"outcome": "unknown-durability"}),
            None => json!({"outcome": "not-found"}),
        },
        "getAgentTranscriptTail" => match store.find(request.text("id")).map(|it| it.page(request))
        {
            Some((entries, true)) => {
                json!({"entries": entries, "nextBeforeSeq": entries.first().map(|it| &it["seq"])})
            }
            page => json!({"entries": page.unwrap_or_default().0}),
        },
        "getAgentThread" => {
            let root = &body["rootId"];
            let entries = bot(store, request, "id")?.entries.iter();
            let entries = entries.filter(|it| it["id"] == *root || it["replyToId"] == *root);
            json!({"entries": Vec::from_iter(entries)})
        }
        "createAgent" if creates_on_server => {
            return Err(error(500, "[permission_denied] not here"));
        }
        "createGroup" if creates_on_server => return Err(not_permitted()),
        "createAgent" if body["name"].is_string() && body["description"].is_string() => {
            json!({"agent": agent(store.create(request))})
        }
        "createAgent" => return Err(error(400, "name and description must be strings")),
        "createGroup" => json!({"agent": agent(store.group_of(members(store, request)?, request))}),
        "setGroupMembers" => {
            let members = members(store, request)?;
            let group = bot(store, request, "id")?;
            group.members = members;
            agent(group)
        }
        "updateAgent" if !body["profile"]["description"].is_string() => {
            return Err(error(400, "name and description must be strings"));
        }
        "updateAgent" | "deleteAgent" | "setAgentNotifyOnUpdates"
            if bot(store, request, "id")?.on_server =>
        {
            json!({})
        }
        "updateAgent" => {
            bot(store, request, "id")?.edit(&body["profile"]);
            json!({})
        }
        "setAgentNotifyOnUpdates" | "setAgentHiddenFromSidebar" => {
            bot(store, request, "id")?.set(&body["isEnabled"], &body["isHidden"]);
            Value::Null
        }
        "deleteAgent" => {
            store.remove(request.text("id"));
            json!({"transcript": []})
        }
        "getAgentWorkflows" => json!(store.skills),
        "importAgentWorkflowText" => import_skill(store, request.text("markdown")),
        "deleteAgentWorkflow" => {
            store.skills.retain(|it| it["id"] != body["workflowId"] || it["source"] != "workflow");
            Value::Null
        }
        "resolveAutoReviewApproval" => resolve(store, request, "approval", ["approved", "denied"])?,
        "resolveLocalToolPermission" => resolve(store, request, "ask", ["allow-once", "deny"])?,
        _ => {
            let gone = json!({"error": "unknown method", "failureCode": "gateway/unknown-method"});
            return Err(Response::new(404, gone));
        }
    })
}

fn send(store: &mut Store, request: &Request) -> Result<Value, Response> {
    match (bot(store, request, "agentId")?.on_server, store.refuses_with_502) {
        (true, true) => return Err(not_permitted()),
        (true, false) => return Err(error(409, "This Bot runs on the server; message it there")),
        (false, _) => {}
    }
    match store.submit(request, Transport::Box) {
        Submission::New | Submission::Duplicate => Ok(json!({"accepted": true})),
        Submission::Mismatch => Err(Response::new(
            400,
            json!({"error": "reused", "failureCode": "NONCE_DIGEST_MISMATCH"}),
        )),
    }
}

fn import_skill(store: &mut Store, markdown: &str) -> Value {
    let body: String = markdown.chars().take(SKILL_LIMIT).collect();
    let field = |name| body.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let result = match field("name:").filter(|_| body.starts_with("---") && !body.contains('\r')) {
        Some(name) => {
            let added = json!({"id": uuid::Uuid::new_v4().to_string(), "name": name});
            let rest =
                json!({"description": field("description:"), "body": body, "source": "workflow"});
            store.skills.push(merged(added.clone(), &rest));
            json!({"imported": [added], "skipped": []})
        }
        None => {
            json!({"imported": [], "skipped": [{"source": "text", "reason": "it has no name"}]})
        }
    };
    json!({"workflows": store.skills, "result": result})
}

fn resolve(
    store: &mut Store,
    request: &Request,
    key: &str,
    known: [&str; 2],
) -> Result<Value, Response> {
    let resolution = request.text("resolution");
    if !(known.contains(&resolution) || resolution == "always")
        || request.text("entryId").is_empty()
    {
        return Err(error(400, "bad resolution"));
    }
    let resolved = bot(store, request, "agentId")?.resolve(key, request, resolution);
    if resolved { Ok(Value::Null) } else { Err(error(409, "the request is no longer pending")) }
}

fn agent(bot: &Bot) -> Value {
    let (notify, hidden) = bot.settings.unwrap_or((true, false));
    let fields = json!({
        "id": bot.id,
        "isGroup": !bot.members.is_empty(),
        "memberIds": bot.members,
        "notifyOnUpdatesEnabled": notify,
        "isHiddenFromSidebar": hidden,
        "harness": if bot.on_server { "temporal" } else { "box" },
        "isRunning": bot.running_turns > 0,
        "awaitingUserResponse": bot.awaits_user,
        "lastTurnSettlement": bot.settlement,
    });
    merged(fields, &bot.profile)
}

fn bot<'a>(store: &'a mut Store, request: &Request, field: &str) -> Result<&'a mut Bot, Response> {
    let found = store.bots.iter_mut().find(|bot| bot.id == request.text(field));
    found.ok_or_else(|| error(404, "no such agent"))
}

fn members(store: &Store, request: &Request) -> Result<Vec<String>, Response> {
    let ids = request.strings("memberAgentIds");
    if store.can_be_members(&ids) { Ok(ids) } else { Err(error(400, "bad members")) }
}

fn not_permitted() -> Response {
    error(502, "A Sand box session is not permitted on this endpoint")
}

fn error(status: u16, message: &str) -> Response {
    Response::new(status, json!({"error": message}))
}
