"""A scripted model behind the APIs of Anthropic, OpenAI and Google, as far as the agents need them."""

import json
import threading
from typing import Any

from support.processes import DEADLINE

# Of rare letters, since an agent does not send those again that are on the screen at the same place already.
# The last words wait for `Model.may_finish`.
FIRST_WORDS, LAST_WORDS = "QZQZQZ\n\n", "XJXJXJ"
SHELL_TOOLS = "Bash", "bash", "run_shell_command", "exec"


def find_shell_tool(tools):
    """The name of the agent's shell tool, at whatever depth its API lists that."""
    if isinstance(tools, dict):
        return (
            tools["name"] if str(tools.get("name")) in SHELL_TOOLS else find_shell_tool(list(tools.values()))
        )
    return next(filter(None, map(find_shell_tool, tools)), None) if isinstance(tools, list) else None


def anthropic(call, words):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    if call:
        block = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": {}}
        deltas = iter([{"type": "input_json_delta", "partial_json": json.dumps(call[1])}])
    else:
        block, deltas = {"type": "text", "text": ""}, ({"type": "text_delta", "text": word} for word in words)
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def openai(call, words):
    item: dict[str, Any]
    response = {"id": "resp_1", "created_at": 1, "model": "m"}
    yield {"type": "response.created", "response": response}
    if call and call[0] == "exec":
        # Codex runs commands from JavaScript.
        item = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_1", "name": "exec"}
        item["input"] = f"text(await tools.exec_command({json.dumps({'cmd': call[1]['command']})}))"
    elif call:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    else:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    if not call:
        for word in words:
            yield {"type": "response.output_text.delta", "item_id": "msg_1", "delta": word}
        item["content"] = [{"type": "output_text", "text": FIRST_WORDS + LAST_WORDS}]
    yield {"type": "response.output_item.done", "output_index": 0, "item": {**item, "status": "completed"}}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def google_chunk(part, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, **candidate}]}


def google(call, words):
    if call:
        yield google_chunk({"functionCall": {"name": call[0], "args": call[1]}}, finishReason="STOP")
        return
    for word in words:
        yield google_chunk({"text": word}, **({} if word == FIRST_WORDS else {"finishReason": "STOP"}))


class Model:
    """Has the agent run `command` once, and then answers. `turns` are the requests that offered a shell."""

    def __init__(self, command):
        self.command, self.turns = command, []
        self.may_finish = threading.Event()
        self.may_finish.set()

    def words(self, is_turn):
        # An agent also asks for titles and the like, and those must not pass for the answer.
        yield FIRST_WORDS if is_turn else "Other"
        if is_turn:
            self.may_finish.wait(3 * DEADLINE)
            yield LAST_WORDS

    def __call__(self, visit, request):
        path = request.path.partition("?")[0]
        if path.endswith(":generateContent"):
            choice = {"complexity_reasoning": "", "complexity_score": 1, "next_speaker": "user"}
            answer = google_chunk({"text": json.dumps(choice)}, finishReason="STOP")
            return visit.reply(json.dumps(answer).encode())
        apis = {"/v1/messages": anthropic, "/v1/responses": openai, ":streamGenerateContent": google}
        api = next((api for end, api in apis.items() if path.endswith(end)), None)
        if not api:
            return visit.reply(b"{}", 404)

        tool, call = find_shell_tool(request.json), None
        if tool:
            self.turns.append(request.body.decode())
        if tool and self.command:
            call, self.command = (tool, {"command": self.command, "description": "Look"}), None
        visit.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        for event in api(call, self.words(bool(tool))):
            kind = f"event: {event['type']}\n" if "type" in event else ""
            visit.wfile.write(f"{kind}data: {json.dumps(event)}\n\n".encode())
        visit.close_connection = True
