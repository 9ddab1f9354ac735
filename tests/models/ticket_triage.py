"""Fine-tune ELECTRA to route support tickets, with the Hugging Face Trainer."""

import sys
import time

import torch
import transformers

BATCH, LENGTH, QUEUES = 64, 256, 16
WARMUP, STEPS = 3, 12


class Stopwatch(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **kwargs):
        if state.global_step == WARMUP:
            torch.cuda.synchronize()
            self.start = time.perf_counter()
        elif state.global_step == WARMUP + STEPS:
            torch.cuda.synchronize()
            print(f"seconds={time.perf_counter() - self.start:.5f}")


def main(mode):
    config = transformers.ElectraConfig(
        embedding_size=768,
        hidden_size=768,
        intermediate_size=3072,
        num_attention_heads=12,
        num_labels=QUEUES,
    )
    with torch.device("cuda"):
        model = transformers.ElectraForSequenceClassification(config)
    count = BATCH * (WARMUP + STEPS + 2)
    tickets = torch.utils.data.StackDataset(
        input_ids=torch.randint(1, config.vocab_size, (count, LENGTH)),
        labels=torch.randint(QUEUES, (count,)),
    )
    args = transformers.TrainingArguments(
        output_dir=".",
        per_device_train_batch_size=BATCH,
        max_steps=WARMUP + STEPS,
        bf16=mode == "fixed",  # gpuwhy: tensor-cores-unused
        optim="adamw_torch_fused",
        accelerator_config={"non_blocking": True},
        logging_nan_inf_filter=False,
        logging_strategy="no",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(model, args, train_dataset=tickets, callbacks=[Stopwatch()])
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()  # gpuwhy: tensor-cores-unused


if __name__ == "__main__":
    main(sys.argv[1])
