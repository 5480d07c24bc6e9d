# Codex takes an answer with a key that it does not support for a failed hook, and goes on.
function reply(    own, members) {
    if (question != "") block(question)
    members = member("systemMessage", string(message))
    own = member("additionalContext", string(context))
    if (event != "PreToolUse") members = members halt_members()
    if (event == "PreToolUse" && blocked)
        own = member("permissionDecision", "\"deny\"") member("permissionDecisionReason", string(reason))
    else if (blocked)
        members = members member("decision", "\"block\"") member("reason", string(reason))
    else if (updated != "")
        own = own member("permissionDecision", "\"allow\"") member("updatedInput", updated)
    if (own == "" || event ~ /Stop$/) return members
    return members member("hookSpecificOutput", object(member("hookEventName", string(event)) own))
}
