"""Who used how much, how much is left, and where there are free GPUs."""

import sys
from typing import Any
from urllib.parse import quote

import click

from cardhour.calls import Json
from cardhour.cli import completion
from cardhour.cli.output import print_json, print_table, say, with_client
from cardhour.client import Client
from cardhour.units import format_duration


@click.command()
@click.option("--days", type=int, help="The last so many days, today included.")
@click.option("--from", "first", metavar="DAY", help="The first day, as 2026-03-01.")
@click.option("--to", metavar="DAY", help="The last day, which counts too.")
@click.option(
    "--by",
    multiple=True,
    metavar="GROUP,…",
    help="Any of owner, project, cluster, queue, gpu_type, day, month.",
)
@click.option("--owner", help="Only this person's.")
@click.option("--project", help="Only this project's.")
@click.option("--cluster", help="Only on this one.", shell_complete=completion.clusters)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@with_client
def usage(
    client: Client, first: str | None, by: tuple[str, ...], as_csv: bool, as_json: bool, **filters: Any
) -> None:
    """Show GPU hours and card-hours."""
    groups = ",".join(by or ["owner"]).split(",")
    filters |= {"from": first, "by": ",".join(groups)}
    if as_csv:
        with client.streaming("GET", "/v1/usage", whole=True, params=filters | {"format": "csv"}) as response:
            sys.stdout.buffer.write(response.content)
        return
    report = client.get("/v1/usage", **filters)
    if as_json:
        print_json(report)
        return
    total = {**dict.fromkeys(groups), groups[0]: "total", **report["total"]}
    rows = (
        [*map(item.get, groups), float(item["gpu_hours"]), float(item["card_hours"])]
        for item in (*report["items"], total)
    )
    print_table([*map(str.upper, groups), "GPU-HOURS", "CARD-HOURS"], rows)


@click.command()
@click.argument("project", required=False)
@click.option("--set", "budget", metavar="CARD_HOURS", help="Set the project's budget; `none` removes it.")
@click.option("--monthly", is_flag=True, help="With --set: for each month.")
@with_client
def balance(client: Client, project: str | None, budget: str | None, monthly: bool, as_json: bool) -> None:
    """Show budgets, and what the sites' own balance commands say."""
    route = f"/v1/projects/{quote(project or '', '')}"
    if budget:
        if not project:
            raise click.UsageError("Name the project whose budget to set.")
        asked = {
            "budget_card_hours": None if budget == "none" else budget,
            "period": "month" if monthly else "total",
        }
        client.call("PUT", route, json=asked)
    projects = [client.get(route)] if project else list(client.items("/v1/projects"))
    sites = {
        cluster["name"]: cluster["site_balance"]
        for cluster in client.items("/v1/clusters")
        if cluster["site_balance"]
    }
    if as_json:
        print_json({"items": projects, "sites": sites})
        return
    figures = ("budget", "used", "reserved", "balance")
    rows = (
        [project["name"], project["period"], *(project[f"{name}_card_hours"] for name in figures)]
        for project in projects
    )
    print_table(["PROJECT", "PERIOD", *map(str.upper, figures)], rows)
    for name, words in sites.items():
        say(f"\n{name} says:\n{words}")


def _gpus(thing: Json) -> str:
    return ", ".join(f"{n['free']} of {sum(n.values())} {kind}" for kind, n in thing["gpus"].items())


@click.command()
@click.argument("name", required=False, shell_complete=completion.clusters)
@click.option("--nodes", is_flag=True, help="List the cluster's nodes.")
@click.option("--environments", is_flag=True, help="List its modules and conda environments.")
@with_client
def clusters(client: Client, name: str | None, nodes: bool, environments: bool, as_json: bool) -> None:
    """Show clusters and their queues."""
    found = [client.get(f"/v1/clusters/{quote(name, '')}")] if name else list(client.items("/v1/clusters"))
    for cluster in found:
        route = f"/v1/clusters/{cluster['name']}"
        cluster["queues"] = list(client.items(f"{route}/queues"))
        if nodes:
            cluster["nodes"] = list(client.items(f"{route}/nodes", limit=1000))
        if environments:
            cluster["environments"] = client.get(f"{route}/environments")
    if as_json:
        print_json({"items": found})
        return
    for cluster in found:
        state = {True: "up", False: f"down: {cluster['reason']}", None: "not reached yet"}[cluster["up"]]
        age = (
            ""
            if cluster["age_seconds"] is None
            else f"; seen {format_duration(int(cluster['age_seconds']))} ago"
        )
        say(f"{cluster['name']} ({cluster['scheduler']}) is {state}{age}")
        print_table(
            ("QUEUE", "FREE GPUS", "WAITING", "NODES", "TIME LIMIT"),
            (
                (
                    f"{q['name']}*" if q["default"] else q["name"],
                    _gpus(q),
                    q["queue_depth"],
                    q["nodes"],
                    q["max_time_seconds"] and format_duration(q["max_time_seconds"]),
                )
                for q in cluster["queues"]
            ),
        )
        if nodes:
            print_table(
                ("NODE", "STATE", "FREE GPUS", "LOAD"),
                ((n["name"], n["state"], _gpus(n), n["load"]) for n in cluster["nodes"]),
            )
        if environments:
            say(f"modules: {' '.join(cluster['environments']['modules'])}")
            say(f"conda: {' '.join(entry['name'] for entry in cluster['environments']['conda'])}")
        say("")


COMMANDS = (usage, balance, clusters)
