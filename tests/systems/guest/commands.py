"""Under wine: a user's commands get their text as it was written."""

import json
import os
import sys
import tempfile
from pathlib import Path

from torchship import platforms
from torchship.core import process
from torchship.core.errors import BadInputError
from torchship.platforms import script_variables
from torchship.platforms.command import UserCommand
from torchship.platforms.interfaces import Activation

ODD = 'a "b" %PATH% ^c & d | <e> (f) é!'
(project := Path(tempfile.mkdtemp(), "my projèct")).mkdir()
(project / "say.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
variables = {**os.environ, "TORCHSHIP_PROJECT": str(project), "VIRTUAL_ENV": sys.prefix}
variables["PATH"] = f"{Path(sys.executable).parent};{variables['PATH']}"


def run(text, **more):
    argv = UserCommand("test-command", text, project).argv(variables)
    return process.capture(argv, cwd=project, env={**variables, **more}, timeout=60)


def said(text):
    return json.loads(run(text).check(text).stdout)


assert said("python {project}/say.py /MD 'x > y'") == ["/MD", "x > y"]
assert said(f"word='{ODD}'\nexec python {{project}}/say.py \"$word\" 'a\\b'") == [ODD, "a\\b"]
assert run("false\necho on").returncode == 1

(project / "hand over.bat").write_text("@echo FROM_BATCH=one>>%GITHUB_ENV%\n")
with script_variables.receiving(variables, "the script", project) as own:
    run("hand over.bat", **own).check("The batch file")
    Path(own["BUILD_ENV_FILE"]).write_text(f"export FROM_BASH='{ODD}'\n")
assert (variables["FROM_BATCH"], variables["FROM_BASH"]) == ("one", ODD), variables
assert variables["PATH"].startswith(str(Path(sys.executable).parent)), variables["PATH"]

host = platforms.host()
plain = ODD.replace("é", "")
host.write_activation(Activation(project, project, ["GONE"], [], {}, {"OWN": plain}))
left = host.after_script(project / "activate.bat", {**variables, "GONE": "1"}, project, "It")
assert left["OWN"] == plain and "GONE" not in left, left["OWN"]

try:
    process.run([project / "hand over.bat", "a & calc"])
except BadInputError as error:
    assert "cmd.exe" in error.message
else:
    raise AssertionError

os.environ["PROGRAMFILES"] = str(project)
assert said("python say.py 1") == ["1"]
try:
    run("python say.py | more")
except BadInputError as error:
    assert "Git.Git" in error.fix
else:
    raise AssertionError
print("all is well")
