import pytest

ROWS_AGENT = """
CAN['sessionCapabilities'] = {'close': {}}
CAN['promptCapabilities'] = {'image': True}
handlers['session/close'] = lambda p: sessions.pop(p['sessionId']) and {}
def count(name): file = open(name, 'ab', 0); file.write(b'x'); return file.tell()
def cost(amount): update('usage_update', used=1, size=2, cost={'amount': amount, 'currency': 'USD'})
"""


@pytest.fixture
def rows_agent(puppet):
    return lambda *setup, **options: puppet(ROWS_AGENT, *setup, **options)
