function reply(    members) {
    if (event == "PreToolUse" && (blocked || question != "")) {
        members = member("permissionDecision", blocked ? "\"deny\"" : "\"ask\"")
        return members member("permissionDecisionReason", string(blocked ? reason : question))
    }
    if (blocked && event == "PostToolUse") context = join(context, reason)
    else if (blocked) members = member("decision", "\"block\"") member("reason", string(reason))
    return members member("additionalContext", string(context)) member("modifiedArgs", updated)
}
