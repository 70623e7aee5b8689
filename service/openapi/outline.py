"""The operations' titles, in the order in which people come to need them."""

from typing import Any

TAGS = {
    "datasets": "Upload a table, and see how it was read.",
    "jobs": "Train, compare and study. A job runs in the background, and outlasts a restart.",
    "models": "How good a model is, and what it learned.",
    "predictions": "Rows in, answers out.",
    "reports": "Pages with plots, for people.",
    "aliases": "A lasting name for whichever model is in use.",
    "open inference": "The same models, for clients of the Open Inference Protocol.",
    "health": "For whatever watches the service.",
}

TITLES = {
    "upload_dataset": "Upload a table",
    "list_datasets": "List the datasets",
    "get_dataset": "See how a table was read",
    "get_rows": "Read a dataset's rows",
    "download_dataset": "Download a dataset",
    "delete_dataset": "Delete a dataset",
    "submit_train": "Train a model",
    "submit_compare": "Compare learners",
    "submit_tune": "Tune a learner",
    "submit_evaluate": "Test models on new rows",
    "submit_predict": "Predict a whole dataset",
    "submit_bootstrap": "Measure how sure a figure is",
    "submit_traits": "Measure what learners withstand",
    "get_job": "Follow a job",
    "list_jobs": "List the jobs",
    "cancel_job": "Cancel a job",
    "delete_job": "Delete a job",
    "get_model": "See how good a model is",
    "list_models": "List the models",
    "get_structure": "See what a model learned",
    "download_model": "Download a model",
    "import_model": "Import a downloaded model",
    "delete_model": "Delete a model",
    "predict": "Predict some rows",
    "get_input_schema": "See what a model takes",
    "get_model_report": "Open a model's report",
    "get_job_report": "Open a job's report",
    "put_alias": "Make or move an alias",
    "get_alias": "See an alias and its history",
    "roll_back_alias": "Undo an alias's last move",
    "list_aliases": "List the aliases",
    "delete_alias": "Delete an alias",
    "infer": "Predict from tensors",
    "get_model_metadata": "See a model's tensors",
    "is_model_ready": "Is a model ready?",
    "infer_by_version": "Predict with one version",
    "get_model_metadata_by_version": "See one version's tensors",
    "is_model_ready_by_version": "Is one version ready?",
    "get_server_metadata": "See the server's name and extensions",
    "is_server_live": "Is the server running?",
    "is_server_ready": "Is the server ready?",
    "live": "Is the process running?",
    "ready": "Can it take requests?",
    "metrics": "Read the metrics",
}

Paths = dict[str, dict[str, Any]]


def arrange(paths: Paths) -> Paths:
    """Titled and sorted. An operation that is not listed above comes last."""
    ranks = {name: rank for rank, name in enumerate(TITLES)}
    operations = [(path, *each) for path, methods in paths.items() for each in methods.items()]
    arranged: Paths = {}
    for path, method, operation in sorted(
        operations, key=lambda each: ranks.get(each[2]["operationId"], len(ranks))
    ):
        operation["summary"] = TITLES.get(operation["operationId"], operation["summary"])
        arranged.setdefault(path, {})[method] = operation
    return arranged
