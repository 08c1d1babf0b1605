"""Fine-tunes a text encoder's file, such as MiniLM's, to classify texts, and then uses the saved files.

Usage: fine_tune_text.py MODEL TOKENIZER DATA OUTPUT [TEXT ...]. Each line of DATA has a label, a tab and a text.
"""

import sys
from pathlib import Path

import mstensor as mst
from mstensor import nn

EPOCHS, BATCH, LONGEST = 3, 8, 128

Named = dict[str, mst.Tensor]


def embed(model: mst.Model, inputs: Named, weights: Named | None = None) -> mst.Tensor:
    """The mean of each text's states, without those of its padding."""
    states, mask = model.predict(inputs, parameters=weights)[0], inputs["attention_mask"][..., None]
    return (states * mask).sum(axis=1) / mask.sum(axis=1)


def train(model: mst.Model, tokens: Named, labels: mst.Tensor, classes: int) -> mst.Tensor:
    """Trains the model in place, and returns a new layer that gives the logits."""
    width = embed(model, {name: each[:1] for name, each in tokens.items()}).shape[1]
    weights, head = model.parameters(), mst.zeros((classes, width))
    # The new layer must learn far faster than the trained ones.
    for_weights, for_head = mst.optim.AdamW(weights, 5e-5), mst.optim.AdamW(head, 1e-2)

    def loss(weights: Named, head: mst.Tensor, rows: mst.Tensor) -> mst.Tensor:
        features = embed(model, {name: each[rows] for name, each in tokens.items()}, weights)
        return nn.cross_entropy(nn.linear(nn.dropout(features, 0.1), head), labels[rows])

    @mst.compile
    def step(rows: mst.Tensor) -> mst.Tensor:
        value, gradients = mst.value_and_grad(loss, (0, 1))(weights, head, rows)
        for_weights.step(gradients[0])
        for_head.step(gradients[1])
        return value * len(rows)

    for epoch in range(1, EPOCHS + 1):
        order = mst.random.permutation(len(labels))
        total = sum(step(order[start : start + BATCH]).item() for start in range(0, len(order), BATCH))
        print(f"epoch {epoch} of {EPOCHS}: loss {total / len(order):.4f}", flush=True)
    return head


def main(model_file: str, tokenizer_file: str, data_file: str, output: str, *queries: str) -> None:
    lines = [line.split("\t", 1) for line in Path(data_file).read_text("utf-8-sig").splitlines() if line.strip()]
    names = sorted({name for name, _ in lines})
    saved_model, saved_head = Path(output, Path(model_file).name), Path(output, "head.safetensors")
    mst.random.seed(0)
    with mst.Model(model_file, providers="mstensor") as model:
        tokenizer = mst.Tokenizer(tokenizer_file, model)
        # Encoded together, the batches have one length, and so share one trace.
        tokens = tokenizer.encode([text for _, text in lines], LONGEST)
        head = train(model, tokens, mst.tensor([names.index(name) for name, _ in lines]), len(names))
        model.save(saved_model)
        mst.save_weights(saved_head, {"weight": head})

    with mst.Model(saved_model) as model:
        head = mst.load_weights(saved_head)["weight"]
        for query in queries:
            logits = nn.linear(embed(model, tokenizer.encode([query], LONGEST)), head)
            print(f"{query}: {names[int(logits.argmax())]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
