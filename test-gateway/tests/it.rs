//! The gateway must be strict, or a client's mistakes would pass.

use serde_json::{Value, json};
use test_gateway::{Account, Gateway};

const ACCESS: &str = "test-SECRET-access-token";
const BOX: &str = "test-SECRET-box-token-1";

fn post(gateway: &Gateway, token: &str, method: &str, body: Value) -> (u16, Value) {
    let base = if method.starts_with(char::is_uppercase) {
        format!("{}/aiserver.v1.GrokBotService", gateway.url())
    } else {
        format!("{}/api", gateway.store().box_url())
    };
    let request = ureq::post(format!("{base}/{method}"))
        .header("authorization", format!("Bearer {token}"))
        .header("connect-protocol-version", "1")
        .header("x-cursor-client-type", "sand")
        .header("x-cursor-client-version", "1.0.0")
        .header("x-anyrun-port-token", "test-SECRET-port-token-1");
    let request = request.config().http_status_as_error(false).proxy(None).build();
    let mut response = request.send(body.to_string()).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap().parse().unwrap())
}

#[test]
fn each_transport_takes_only_its_own_token() {
    let gateway = Gateway::start(Account::ServerRun);
    let statuses = |method| [ACCESS, BOX].map(|token| post(&gateway, token, method, json!({})).0);
    assert_eq!(statuses("ListGrokBotAgents"), [200, 401]);
    assert_eq!(statuses("listAgents"), [401, 200]);
}

#[test]
fn the_account_api_follows_proto_json() {
    let gateway = Gateway::start(Account::ServerRun);
    let id = gateway.store().bot("Writer").id.clone();
    let call = |method, body| post(&gateway, ACCESS, method, body);
    assert_eq!(call("ListGrokBotAgents", json!({"extra": 1})).0, 400);
    assert_eq!(call("UpdateGrokBotAgent", json!({"id": id})).0, 400);
    let page = |before: &str| {
        call(
            "ListGrokBotTranscriptEntries",
            json!({"agentId": id, "limit": 2, "beforeSeq": before}),
        )
        .1
    };
    assert_eq!(page("9"), json!({}));
    gateway.store().bot("Writer").fill(4);
    assert_eq!([0, 1].map(|n| page("4")["entries"][n]["seq"].take()), ["3", "2"]);
}

#[test]
fn the_box_knows_a_nonce_until_it_drops_it() {
    let gateway = Gateway::start(Account::BoxOnly);
    gateway.store().ledger_limit = 1;
    let id = gateway.store().bot("Writer").id.clone();
    let send = |nonce: &str, text: &str| {
        post(
            &gateway,
            BOX,
            "sendPrompt",
            json!({"agentId": id, "clientNonce": nonce, "prompt": text}),
        )
        .1
    };
    let status = || {
        post(&gateway, BOX, "promptAcceptanceStatus", json!({"clientNonce": "a"})).1["outcome"]
            .take()
    };

    assert_eq!(status(), "not-found");
    for _ in 0..2 {
        assert_eq!(send("a", "one"), json!({"accepted": true}));
    }
    assert_eq!(send("a", "other")["failureCode"], "NONCE_DIGEST_MISMATCH");
    assert_eq!(status(), "found");
    send("b", "two");
    assert_eq!(status(), "unknown-durability");
    assert_eq!(gateway.texts(), ["one", "two"]);
}
