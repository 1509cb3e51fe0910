export const errorsEn = {
  /** By the `code` of the client's error. */
  codes: {
    network_error: "The server cannot be reached.",
    bad_response: "The server gave an answer that this page cannot read. Try again in a moment.",
    invalid_input: "The server did not accept this.",
    "invalid_input:folder":
      "No zip file was made: there is too much, or some files lie too deep or cannot be read. Download one folder at a time.",
    unknown_agent: "This agent is no longer on the server. Start a new conversation with another.",
    unauthenticated: "You are no longer signed in.",
    forbidden: "You are not allowed to do this.",
    not_found: "This does not exist any more, or it is not yours to see.",
    session_busy: "The agent is still at work in this conversation. Wait for it, or press Stop.",
    idempotency_conflict: "An earlier version of this was already sent. Reload the page to see it.",
    not_resumable: "This run can no longer be resumed. Send a new message instead.",
    run_finished: "The agent finished before your message arrived. Send it again to go on.",
    request_closed: "Your answer came too late, and changed nothing.",
    request_changed: "Nothing was approved, because a new message came first. Read it, and answer again.",
    body_too_large: "This is too large to send.",
    input_too_large: "This message is too long for the model. Shorten it, or attach it as a file.",
    too_many_runs: "Too many runs are under way. Try again in a moment.",
    too_many_streams: "Too many pages are open on this server. Close some tabs.",
    internal_error: "Something went wrong on the server. An admin can find the cause in its log.",
    not_supported: "This server's storage does not support this.",
    runtime_closed: "The server is restarting. Try again in a moment.",
    store_error: "The server cannot reach its database. Try again in a moment.",
  },
  answering: {
    forbidden: "You may no longer answer this request.",
    not_found: "This request's conversation has been deleted.",
  },
  editing: {
    forbidden: "You may not approve these values. Nothing was run, and the request is still open.",
    invalid_input: "The fields that you changed were not accepted.",
    not_found: "This request's conversation has been deleted.",
  },
  days: { "invalid_input:from": "The “From” date must not be after the “To” date." },
  scheduling: {
    "invalid_input:cron":
      "The cron pattern must name a time that will come, in five fields: minute, hour, day, month, day of the week.",
    invalid_input: "The schedule was not saved.",
  },
  askAdmin: "An admin can find the cause by the trace id at the foot of the Timeline.",
  raise: "An admin can resume it with a higher limit.",
  details: "Details",
};
