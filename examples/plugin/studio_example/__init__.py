"""A node, a container, a chat model and a memory, as docs/plugins.md builds them."""

from pydantic import Field

from studio import sdk


class WordCount(sdk.Node):
    type_name = "word_count"
    summary = "Counts the words in a field."
    icon = "counter"

    class Config(sdk.NodeConfig):
        field: str = Field("message", description="The field to count in.")

    async def execute(self, state: sdk.State) -> sdk.NodeOutput:
        return sdk.NodeOutput({"words": len(state[self.config.field].split())})

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> list[str]:
        return [node.settings.field]

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> list[str]:
        return ["words"]


class BestOf(sdk.Container):
    type_name = "best_of"
    summary = "Runs its body several times, and keeps the try with the highest score."
    icon = "podium-gold"

    class Config(sdk.ContainerConfig):
        tries: int = Field(3, ge=1, description="How often to run the body.")
        score: str = Field("score", description="The field in which the body writes a number.")

    async def execute_body(self, state: sdk.State, body: sdk.Body) -> sdk.ContainerResult:
        contexts = [{"attempt": number} for number in range(1, self.config.tries + 1)]
        results = await body.run_each(state, contexts, max_parallel=1)
        return sdk.ContainerResult(max(results, key=lambda result: result.fields[self.config.score]).state)

    @classmethod
    def context_names(cls, settings: sdk.Json) -> list[str]:
        return ["attempt"]

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> list[sdk.Badge]:
        return [sdk.Badge("podium-gold", f"best of {node.settings.tries}")]


class Parrot(sdk.ChatModel):
    type_name = "parrot"
    summary = "A model that repeats all that it is told"

    class Config(sdk.Settings):
        greeting: str = Field("Polly says:", description="The start of each reply.")

    async def complete(self, request: dict[str, sdk.Json], watcher: sdk.Watcher) -> sdk.Reply:
        text = " ".join([self.config.greeting, *(str(message["content"]) for message in request["messages"])])
        watcher.text(text)
        return sdk.Reply(text, sdk.Usage(calls=1), {"role": "assistant", "content": text})


class Glossary(sdk.Memory):
    type_name = "glossary"
    summary = "Explains the terms that a prompt uses"

    class Config(sdk.Settings):
        terms: dict[str, str] = Field({}, description="Term → its meaning.")

    async def recall(self, query: str, reader: str, sink: sdk.Sink) -> list[sdk.Message]:
        used = {term: meaning for term, meaning in self.config.terms.items() if term.casefold() in query.casefold()}
        return [{"role": "user", "content": f"{term} means {meaning}."} for term, meaning in used.items()]

    async def fingerprint(self, reader: str) -> list[sdk.Json]:
        return []  # Its config is all that it knows, and a fork compares that anyway.


def register() -> None:
    sdk.register(WordCount, BestOf, Parrot, Glossary)
