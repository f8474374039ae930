"""The search form of a workspace's library: its controls, and the search that an address stands for."""

from starlette.datastructures import QueryParams

from goodtake.campaigns.campaign import list_campaigns
from goodtake.catalog.database import Transaction
from goodtake.catalog.episode_search import EpisodeOrder, rig_names
from goodtake.catalog.names import name_key
from goodtake.catalog.operators import list_operators
from goodtake.catalog.search_index import found_checks
from goodtake.review.search import STATUSES, EpisodeQuery, named_deliveries, query_from_words
from goodtake.web.episode_pages import FilterField, list_field


def query_of(parameters: QueryParams) -> EpisodeQuery:
    """Read a search from the parameters of an address."""
    filters = {name: parameters.get(name) for name in EpisodeQuery.model_fields if name != "cell"}
    return query_from_words([pair for pair in parameters.getlist("cell") if pair], **filters)


def search_fields(tx: Transaction, parameters: QueryParams) -> tuple[list[FilterField], list[FilterField]]:
    """Return the controls that are always shown, and those under "More filters"."""

    def value(name: str) -> str:
        return parameters.get(name, "")

    campaigns = list_campaigns(tx)
    chosen = [each for each in campaigns if name_key(each.name) == name_key(value("campaign"))] or campaigns
    axes: dict[str, dict[str, str]] = {}
    for grid in (each.spec.grid for each in chosen if each.spec):
        for axis, values in grid.items():
            axes.setdefault(axis, {}).update({f"{axis}={each}": each for each in values})
    cell = {pair.partition("=")[0]: pair for pair in parameters.getlist("cell") if pair}
    deliveries = {"any": "delivered", "none": "never delivered"} | {key: key for key in named_deliveries(tx)}
    orders = {order.value: order.replace("-", " ") for order in EpisodeOrder}
    return [
        FilterField("text", "Words or id", value("text"), kind="search"),
        list_field("campaign", "Campaign", value("campaign"), [each.name for each in campaigns], "all"),
        list_field("status", "Status", value("status"), STATUSES),
        list_field("operator", "Operator", value("operator"), [each.name for each in list_operators(tx)]),
        list_field("finding", "Finding", value("finding"), found_checks(tx)),
        list_field("sort", "Sort by", value("sort"), orders, None),
    ], [
        list_field("rig", "Rig", value("rig"), rig_names(tx)),
        *(list_field("cell", axis, cell.get(axis, ""), axes.get(axis, {})) for axis in axes | cell),
        FilterField("min_score", "Score from", value("min_score"), kind="number"),
        FilterField("max_score", "Score to", value("max_score"), kind="number"),
        FilterField("since", "First day", value("since"), kind="date"),
        FilterField("until", "Last day", value("until"), kind="date"),
        list_field("delivery", "Delivery", value("delivery"), deliveries),
    ]
