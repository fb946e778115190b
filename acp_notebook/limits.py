"""The limits of size, number and time that users can meet. docs/reference.md lists them."""

MESSAGE_BYTES = 64 * 2**20
"""One message; input that the agent leaves unread."""
STRAY_OUTPUT_BYTES = 64 * 2**20
"""What the agent writes to stdout that is not ACP."""
MESSAGE_NESTING = 100
"""Levels of JSON in one message."""
OPEN_REQUESTS = 256
"""The agent's requests that wait for our answer at once."""
LOG_CHARACTERS = 200_000
"""What is kept of the agent's stderr."""
TRACE_MESSAGES = 200_000
"""The latest messages that a trace keeps."""
TRACE_CHARACTERS = 32_000_000
"""The size of those messages together."""
TRACE_MESSAGE_CHARACTERS = 100_000
"""A longer message has its long strings cut in the trace."""
TRACE_FILE_BYTES = 256 * 2**20
"""A saved trace that is opened."""

TURN_BYTES = 128 * 2**20
"""The updates and requests of one turn."""
TURN_ENTRIES = 50_000
"""The messages, tool calls and other items of one turn."""
CANCEL_SECONDS = 4.0
"""How long an agent has to confirm a cancel."""

HANDSHAKE_SECONDS = 30.0
"""The default wait for any request but a prompt."""
SESSION_LIST_PAGES = 1000
"""Pages of an agent's list of sessions."""
SIGN_IN_SECONDS = 600
"""How long the user has to sign in."""

RECENT_TURNS = 20
"""How far back a late update can find its own turn. Older ones go to the newest."""
RECENT_TURNS_BYTES = 32 * 2**20
"""The size of those turns together."""

STREAM_CHARACTERS = 1_000_000
"""What is kept of one stream of output."""

FILE_BYTES = 16 * 2**20
"""A file that is read whole, written, or copied before every turn."""
CHECKPOINT_BYTES = 256 * 2**20
"""The source files that a checkpoint copies, and again the data files."""
CHECKPOINT_ENTRIES = 100_000
"""The source files and folders that a checkpoint lists."""
CHECKPOINT_SECONDS = 10.0
"""The longest that listing may take, and again the longest that copying may."""
DATA_FILES = 1000
"""The data files that are copied before any code or command, whether or not it names them."""
DATA_ENTRIES = 500_000
"""The data files and folders that a checkpoint lists."""
DATA_SECONDS = 5.0
"""The longest that listing them may take."""
DISK_SHARE = 0.25
"""The share of the free space on a disk that the copies of files may take."""
VARIABLE_OBJECTS = 2_000_000
"""The lists, dicts and other objects in one variable that a checkpoint follows."""
CHECKPOINT_SHARE = 0.25
"""The share of the free memory that the checkpoints of variables take, unless the user says."""
MEMORY_RESERVE_BYTES = 256 * 2**20
"""With less memory free, checkpoints of variables are dropped and an agent's code is stopped."""
SLOW_CHECKPOINT_SECONDS = 2.0
"""After this long, a checkpoint of variables shows its progress and can be skipped."""
DAMAGE_SECONDS = 0.1
"""The time for checking the tables of one run, or a quarter of its own time if that is more."""
DAMAGE_CELLS = 1_000_000
"""The values of one run's tables that are checked however long it takes."""
DAMAGE_WARNINGS = 200
"""The warnings of one run of code."""
SHOWN_WARNINGS = 5
"""The warnings that a footer shows and saves. The rest are folded."""
REWIND_TURNS = 100
"""The latest turns that can be rewound, among those that ran code or changed something."""
HISTORY_TALK_TURNS = 1000
"""The same for the other turns."""
ASIDES = 200
"""The latest turns without a prompt cell whose answers the side panel keeps."""
EDIT_VARIABLES = 12
"""How many of a cell's variables go with a request to edit it."""
TERMINALS = 32
"""The open terminals of one session."""
TERMINAL_BYTES = 2**20
"""A terminal's output that is kept for the agent."""
TERMINAL_BYTES_AT_MOST = 16 * 2**20
"""The same, if the agent asks for more."""
RESULT_CHARACTERS = 12_000
"""The text of `run_python`'s result, for the agent."""
RESULT_IMAGES = 6
"""The images in a tool's result."""
RESULT_IMAGE_CHARACTERS = 4_000_000
"""One of those images, in base64."""
SHOWN_OUTPUTS = 200
"""The outputs that are shown of one run of code."""

ATTACHED_TEXT_BYTES = 200_000
"""A larger file goes as a link, and a larger value as a summary."""
ATTACHED_MEDIA_BYTES = 5_000_000
"""A larger image or sound goes as a link."""
SUMMARY_BYTES = 7500
"""The summary of a variable."""

SETTINGS_BYTES = 2**20
"""A settings file."""

JOURNAL_BYTES = 256 * 2**20
"""A journal."""
JOURNAL_DETAIL_CHARACTERS = 50_000
"""A result or a diff in a journal."""
JOURNAL_MEDIA_CHARACTERS = 1_000_000
"""An image in a journal, in base64."""
NOTEBOOK_JOURNAL_BYTES = 64 * 2**20
"""A notebook's own journal. Past this, its oldest turns are dropped."""
STORED_NOTEBOOKS = 1000
"""The notebooks that have a store of their own. Those used longest ago are dropped."""
STORE_BYTES = 2**30
"""The stores of all notebooks together."""
RETOLD_CHARACTERS = 100_000
"""The replayed turns, when the agent gets them as a transcript."""

SHOWN_DIFF_LINES = 2000
"""The lines that are shown of one diff."""
ASKED_DIFF_LINES = 50_000
"""The same in an open question, since an approval covers the whole diff."""
CHANGE_DIFF_LINES = 200
"""The lines of one diff in the footer of a turn."""
CHANGE_DIFF_BYTES = 4 * 2**20
"""The files that one footer has diffs of. The rest have only their counts of lines."""
HELD_OUTPUT_CHARACTERS = 16_000_000
"""The outputs of turns that changed after they ended, for a page that shows an earlier save."""
HELD_DETAIL_CHARACTERS = 32_000_000
"""The latest results and diffs that are not saved, and that the kernel can still show."""
SHOWN_CHANGES = 50
"""The variables, and again the files and the cells, that a footer lists."""
HIGHLIGHTED_CHARACTERS = 50_000
"""Longer code is shown without colour."""
SHOWN_MEDIA_CHARACTERS = 8_000_000
"""An image or sound that is shown, in base64."""
SHOWN_MESSAGE_CHARACTERS = 1_000_000
"""What is shown of one message."""
SAVED_TURN_CHARACTERS = 12_000_000
"""The HTML after which a saved turn's tool calls keep only their titles."""

WATCHED_TURNS = 200
"""The latest answers that are marked when what they read changes."""
WATCHED_BYTES = 2**30
"""A larger variable is compared by a sample. An item of a container counts as 500 bytes."""
WATCH_SECONDS = 0.1
"""After a cell has spent this long on those variables, the rest wait until the kernel is idle."""

RECENT_CELLS = 20
"""The recent cells that go along with a prompt."""
RECENT_CELLS_CHARACTERS = 8000
"""The text of those cells together."""

VERIFY_SECONDS = 600.0
"""The default time for running a whole notebook in a fresh kernel."""
NOTEBOOK_BYTES = 256 * 2**20
"""A notebook that is verified or exported."""

LANES = 256
"""The prompts of one batch that are out at once."""
ROW_SECONDS = 600.0
"""The default time for one of them."""
SAVED_ROWS_CHARACTERS = 10_000_000
"""The answers of one batch that its output saves."""
RECORDED_ROWS_BYTES = JOURNAL_BYTES - NOTEBOOK_JOURNAL_BYTES
"""The size of a journal past which it takes no more rows, so that it can still be opened."""

SERVED_CLIENTS = 16
"""The clients of `serve` at once."""

CALL_BYTES = 16 * 2**20
"""One call of a tool, as JSON."""
WAITING_CALLS = 64
"""The calls from outside that wait for a shared kernel at once."""
OUTSIDE_AGENTS = 100
"""The latest agents outside whose consent and entries a shared kernel remembers."""
PAUSE_SECONDS = 60.0
"""After a pause of this length, an outside agent's next call begins a new entry of the history."""
ENTRY_CALLS = 200
"""The calls in one such entry."""
SURE_TO_WAIT_SECONDS = 30.0
"""A client may have given up on a longer call without saying so, and then repeat it."""
