import pytest

ROWS_AGENT = """
CAN['sessionCapabilities'] = {'close': {}}
CAN['promptCapabilities'] = {'image': True}
handlers['session/close'] = lambda p: sessions.pop(p['sessionId']) and {}
def count(name):
    with open(name, 'a') as file: file.write('x')
    return os.path.getsize(name)
def cost(amount): update('usage_update', used=1, size=2, cost={'amount': amount, 'currency': 'USD'})
"""


@pytest.fixture
def rows_agent(puppet):
    return lambda *setup, **options: puppet(ROWS_AGENT, *setup, **options)
