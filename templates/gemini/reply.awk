function reply(    own, members) {
    if (question != "") block(question)
    members = member("systemMessage", string(message)) halt_members()
    # After a tool, Gemini CLI's denial would hide the result, where Claude Code adds to it.
    if (blocked && event == "PostToolUse") context = join(context, reason)
    else if (blocked) members = members member("decision", "\"deny\"") member("reason", string(reason))
    own = member("additionalContext", string(context)) member("tool_input", updated)
    return members member("hookSpecificOutput", object(own))
}
