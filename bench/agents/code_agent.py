"""Gives one goal to smolagents' CodeAgent, in the current directory, and prints the outcome as a line of JSON.

usage: code_agent.py GOAL MAX_STEPS MAX_OUTPUT_TOKENS    LLM_API_URL names the server
"""

import json
import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from smolagents import CodeAgent, OpenAIServerModel

goal, max_steps, max_tokens = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
model = OpenAIServerModel(
    model_id="smollm3",
    api_base=os.environ.get("LLM_API_URL", "http://127.0.0.1:8089/v1"),
    api_key="none",
    client_kwargs={"timeout": None},
    temperature=0,
    max_tokens=max_tokens,
    flatten_messages_as_text=True,
)
libraries = ["pandas", "numpy", "scipy", "sklearn", "matplotlib"]
agent = CodeAgent(
    tools=[],
    model=model,
    additional_authorized_imports=["csv", *libraries, *(f"{name}.*" for name in libraries)],
    max_steps=max_steps,
    verbosity_level=-1,
)
result = agent.run(goal, return_full_result=True)
steps = [step for step in agent.memory.steps if getattr(step, "token_usage", None)]
trace = [text for step in steps for text in (step.model_output, f"> {step.observations or step.error}")]
tokens = sum(step.token_usage.total_tokens for step in steps)
print("\n" + json.dumps({"answer": str(result.output), "tokens": tokens, "trace": trace}, default=str))
