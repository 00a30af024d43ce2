import json

with open(3) as requests, open(4, "w") as answers:
    for request in map(json.loads, requests):
        fields = (
            {"quotient": request["a"] / request["b"]} if request["method"] == "divide" else {"protocol": 1}
        )
        print(json.dumps({"id": request["id"], "ok": True, **fields}), file=answers, flush=True)
