from attrs import fields_dict

from negotiator.api.messages import EvictionRow, MatchRow
from negotiator.model.events import Evicted, Matched


def test_the_client_knows_the_fields_of_the_event_log():
    assert MatchRow.__annotations__.keys() == fields_dict(Matched).keys() - {"schedd"}
    assert EvictionRow.__annotations__.keys() == fields_dict(Evicted).keys() - {"schedd"}
