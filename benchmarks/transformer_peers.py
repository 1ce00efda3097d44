"""SetFit and plain fine-tuning, in mixed precision, each stopped where dev is best."""

import copy
import tempfile

import numpy as np
import torch
from peers import dev_score
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    TrainerCallback,
    get_linear_schedule_with_warmup,
)

SETFIT_STEPS, SETFIT_CHECKS = 450, 3
BATCH = 16


class UsedEmbeddings(torch.nn.Module):
    """Only the rows that a task's texts read. The result is the same, and a step far cheaper."""

    def __init__(self, full, tokenizer, task):
        super().__init__()
        texts = [*task.train.text, *task.dev.text, *task.test.text]
        used = np.unique(np.concatenate([*tokenizer(texts).input_ids, tokenizer.all_special_ids]))
        self.place = torch.full((full.num_embeddings,), -1)
        self.place[used] = torch.arange(len(used))
        self.weight = torch.nn.Parameter(full.weight[used].detach())

    def forward(self, ids):
        return torch.nn.functional.embedding(self.place[ids], self.weight)


def fine_tuned(task, seed, name):
    torch.manual_seed(seed)
    classes, labels = np.unique(task.train.label, return_inverse=True)
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(classes))
    model.set_input_embeddings(UsedEmbeddings(model.get_input_embeddings(), tokenizer, task))
    weights = torch.tensor(len(labels) / len(classes) / np.bincount(labels)).float()

    def logits(texts):
        batch = tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
        with torch.autocast("cpu"):
            return model(**batch).logits.float()

    @torch.no_grad()
    def predict(texts):
        model.eval()
        found = [logits(texts[i : i + BATCH]) for i in range(0, len(texts), BATCH)]
        return classes[torch.cat(found).argmax(dim=1).numpy()]

    epochs, batches = (6 if len(labels) > 500 else 12), -(-len(labels) // BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, epochs * batches // 10, epochs * batches)
    best = (-1, None)
    for _ in range(epochs):
        model.train()
        for rows in torch.randperm(len(labels)).split(BATCH):
            found, wanted = logits(list(task.train.text.iloc[rows.numpy()])), labels[rows.numpy()]
            torch.nn.functional.cross_entropy(found, torch.tensor(wanted), weights).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        if (score := dev_score(task, predict)) > best[0]:
            best = (score, copy.deepcopy(model.state_dict()))
    model.load_state_dict(best[1])
    return predict


def setfit(task, seed, name):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(name, head_params={"class_weight": "balanced"})
    body = model.model_body[0].auto_model
    tokenizer = model.model_body.tokenizer
    body.set_input_embeddings(UsedEmbeddings(body.get_input_embeddings(), tokenizer, task))
    best = [-1, None]

    def predict(texts):
        return list(model.predict(texts, use_labels=False, as_numpy=True))

    class Check(TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            if state.global_step % (SETFIT_STEPS // SETFIT_CHECKS) == 0:
                model.model_head.fit(model.encode(list(task.train.text)), task.train.label)
                if (score := dev_score(task, predict)) > best[0]:
                    best[:] = (
                        score,
                        copy.deepcopy((model.model_body.state_dict(), model.model_head)),
                    )
                model.model_body.train()

    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, batch_size=BATCH, max_steps=SETFIT_STEPS, num_iterations=20, seed=seed,
            save_strategy="no", report_to="none", show_progress_bar=False,
        )  # fmt: skip
        rows = Dataset.from_pandas(task.train, preserve_index=False)
        trainer = Trainer(model, arguments, rows, callbacks=[Check()])
        with torch.autocast("cpu", cache_enabled=False):
            trainer.train_embeddings(list(task.train.text), list(task.train.label))
    model.model_body.load_state_dict(best[1][0])
    model.model_head = best[1][1]
    return predict
