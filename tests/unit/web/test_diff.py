from rootrun.web.diff import follow, highlighted


def test_a_diff_hides_nothing_and_findings_follow_their_lines(world):
    world.git("mv", "README", "lisez moi é")
    code = 'x = """\ndiff --git a/x b/x\n"""  # \u202e\n' + "y" * 3000
    world.commit({"b/é.py": code, "blob": "\0", "empty file": "", "run": "#!/bin/sh\n"})
    diff = world.git("show", "--format=")
    shown = highlighted(diff)
    files = {file["path"]: file for file in shown["files"]}
    assert list(files) == ["b/é.py", "blob", "empty file", "lisez moi é", "run"]
    assert files["run"]["facts"] == ["new executable file"] and "binary" in files["blob"]["facts"][1]
    lines = files["b/é.py"]["hunks"][0]["lines"]
    assert lines[1] == ("+", None, 2, [("string", "diff --git a/x b/x")])
    assert lines[2][3][-1] == ("comment", "# \\u202e")
    assert (shown["cut"], highlighted(diff, 1)["cut"]) == (1, 5)
    edits = "@@ -1,4 +1,5 @@\n+new\n+new\n one\n-two\n-three\n+3\n four\n"
    assert [follow(line, edits) for line in (1, 2, 3, 4, 9)] == [3, 4, 4, 5, 10]


def test_a_key_is_masked_without_the_code_that_follows_it(world):
    first, body = "-----BEGIN PRIVATE " + "KEY-----", "QUJD" * 16
    world.commit({"a": f"{first}\n{body}\n{body}\n# {first}\ndeleteAllCustomerRecords()\n"})
    [file] = highlighted(world.git("show", "--format=") + "\n")["files"]
    texts = [line[3][0][1] for line in file["hunks"][0]["lines"]]
    assert texts == [*["[masked]"] * 3, "# [masked]", "deleteAllCustomerRecords()"]
    assert "like a key" in file["facts"][-1]
