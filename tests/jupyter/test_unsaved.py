"""Rows of data that nobody displayed are in neither the saved output nor the journal."""

import json

SETUP = "import pandas as pd; df = pd.DataFrame({'name': [f'row-{n}' for n in range(300)]})"
TURN = """%%prompt -o r
do
tool('inspect_variable', name='df')
python("df.to_csv('clean.csv'); df.to_json('rows.json'); by_name = dict.fromkeys(df.name)")
python("wide = df[:30].assign(n=1).pivot(columns='name', values='n')")
python("open('made.py', 'w').write('RATE = 3');")
call('fs/read_text_file', path=os.path.abspath('clean.csv'), limit=9)
rows = open('clean.csv').read()
update('tool_call', toolCallId='a', title='Read', kind='read', status='completed', rawOutput=dict(text=rows))
text = dict(type='content', content=dict(type='text', text=rows))
resource = dict(type='content', content=dict(type='resource', resource=dict(uri='a:b', text=rows)))
update('tool_call', toolCallId='b', title='Query', status='completed', content=[text, resource])
call('fs/write_text_file', path=os.path.abspath('.env'), content='MODE=test\\nODD=row' + '-1\\n')
python("print('displayed', len(df))")"""


def test_only_counts_are_stored_and_a_replay_shows_the_same(kernel, project, work):
    kernel.run(SETUP)
    for is_replay in (False, True):
        kernel.connect("--allow all --journal j.jsonl")
        cell = kernel.run(TURN)
        saved = json.dumps(cell.outputs)
        assert ("Replayed" in saved) == is_replay
        assert "row-" not in saved and "row-" not in (work / "j.jsonl").read_text()
        assert "This result of 9 lines is not saved" in cell.html and "displayed 300" in saved
        if not is_replay:
            assert "+RATE = 3" in cell.html and "new, 301 lines" in cell.html
            assert (
                kernel.value("['row-7' in each.detail for each in r.changes.files]").count(True)
                == 2
            )
