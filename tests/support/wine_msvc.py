"""A stand-in for Visual Studio under wine, which compiles with MinGW on this machine.

It refuses what the real programs' manuals do not list. Each program is this file in a launcher,
and hands the compile to a server on loopback.
"""

import io
import json
import os
import re
import sys
import urllib.request
import zipfile
from pathlib import Path

COMPILER_VARIABLE = "MINGW_URL"
_VCVARSALL = """\
@echo off
if not "%1"=="x64" goto :refuse
if not "%2"=="-vcvars_ver" goto :refuse
if not exist "%~dp0..\\..\\Tools\\MSVC\\%3.1" goto :refuse
echo [vcvarsall.bat] Environment initialized for: 'x64'
set "VCToolsInstallDir={home}\\VC\\Tools\\MSVC\\%3.1\\"
set "PATH=%VCToolsInstallDir%bin\\Hostx64\\x64;%PATH%"
set "INCLUDE=%VCToolsInstallDir%include"
set "LIB=%VCToolsInstallDir%lib"
set "WindowsSdkDir={home}"
set VSCMD_ARG_TGT_ARCH=x64
exit /b 0
:refuse
echo [ERROR:vcvarsall.bat] Invalid argument found : %*
exit /b 1
"""
_COMPONENT = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_CL_IGNORED = r"nologo|c|O2|W3|GL|MD|EHsc|showIncludes|wd\d+|Zc:[\w-]+|permissive-|bigobj"
_LINK_IGNORED = r"nologo|INCREMENTAL:NO|LTCG|DLL|MANIFEST.*|IMPLIB:.+|EXPORT:\w+|Brepro"


def mingw(*words):
    """Wine's drive Z is this machine's root."""
    here = [re.sub(r"(?i)z:[\\/]", "/", word).replace("\\", "/") for word in (os.getcwd(), *words)]
    with urllib.request.urlopen(os.environ[COMPILER_VARIABLE], json.dumps(here).encode()) as reply:
        code, output = json.load(reply)
    print(output, end="")
    return code


def _given(variable, needed):
    if "VSCMD_ARG_TGT_ARCH" not in os.environ or not os.environ.get(needed):
        sys.exit(f"fatal error: no {needed} path set")
    with open(os.environ.get("MSVC_LOG", os.devnull), "a") as log:
        log.write(f"{sys.argv[0]} {os.environ.get(variable, '')}\n")
    return [*os.environ.get(variable, "").split(), *sys.argv[1:]]


def cl():
    print("Microsoft (R) C/C++ Optimizing Compiler Version 19.44.1 for x64", file=sys.stderr)
    if not sys.argv[1:]:
        return 0
    words = ["-c"]
    for word in _given("CL", "INCLUDE"):
        if found := re.fullmatch(r"[/-]([DI])(.+)", word):
            words.append(f"-{found[1]}{found[2]}")
        elif found := re.fullmatch(r"[/-]Fo(.+)", word):
            words += ["-o", found[1]]
        elif found := re.fullmatch(r"[/-]std:(c\+\+(?:14|17|20))", word):
            words.append(f"-std={found[1]}")
        elif os.path.isfile(source := re.sub("^/T[pc]", "", word)):
            words.append(source)
        elif not re.fullmatch(f"[/-](?:{_CL_IGNORED})", word):
            sys.exit(f"cl : Command line error D8021 : invalid argument '{word}'")
    return mingw(*words)


def link():
    given = _given("LINK", "LIB")
    folders = [word.partition(":")[2] for word in given if word.startswith("/LIBPATH:")]
    folders += os.environ["LIB"].split(";")
    words = ["-shared", "-static"]
    # Python.h names this one in a pragma. Unlike MSVC's linker, GNU's wants the libraries last.
    for word in sorted((*given, "python3.lib"), key=lambda each: each.endswith(".lib")):
        places = (Path(folder, word) for folder in ("", *folders))
        if word.startswith("/OUT:"):
            words += ["-o", word.partition(":")[2]]
        elif word.endswith((".obj", ".lib")) and not word.startswith("/"):
            if not (path := next(filter(Path.is_file, places), None)):
                sys.exit(f"LINK : fatal error LNK1181: cannot open input file '{word}'")
            words.append(str(path))
        elif not re.fullmatch(f"[/-](?:{_LINK_IGNORED}|LIBPATH:.+)", word):
            sys.exit(f"LINK : fatal error LNK1117: syntax error in option '{word}'")
    return mingw(*words)


def vswhere():
    """The Build Tools are not among the products that it lists by default."""
    words = [word for word in sys.argv[1:] if word != "-utf8"]
    asked = dict(zip(words[::2], words[1::2], strict=True))
    if not asked.keys() <= {"-products", "-requires", "-property"}:
        return 87
    if list(asked.values()) == ["*", _COMPONENT, "installationPath"]:
        print(Path(sys.argv[0]).parents[1] / "2022" / "BuildTools")
    return 0


def nvcc():
    print("Cuda compilation tools, release 13.0, V13.0.88")
    return int(sys.argv[1:] != ["--version"])


def write_program(path, python):
    """As pip makes a console script. `python` is spelled for Windows."""
    import pip._vendor.distlib

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("__main__.py", f"{Path(__file__).read_text()}\nsys.exit({path.stem}())\n")
    launcher = Path(pip._vendor.distlib.__file__).with_name("t64.exe").read_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(launcher + f"#!{python}\r\n".encode() + packed.getvalue())


def install(folder, python, toolsets=("14.44", "14.50")):
    """`folder` is what Windows knows as Program Files (x86)\\Microsoft Visual Studio."""
    write_program(folder / "Installer/vswhere.exe", python)
    home = folder / "2022/BuildTools"
    for toolset in toolsets:
        for name in ("cl.exe", "link.exe"):
            write_program(home / f"VC/Tools/MSVC/{toolset}.1/bin/Hostx64/x64" / name, python)
    (home / "VC/Auxiliary/Build").mkdir(parents=True)
    text = _VCVARSALL.format(home=r"C:\Program Files (x86)\Microsoft Visual Studio\2022\BuildTools")
    (home / "VC/Auxiliary/Build/vcvarsall.bat").write_text(text, newline="\r\n")
