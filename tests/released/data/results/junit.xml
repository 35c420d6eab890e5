<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="tests" tests="5" failures="1" errors="0" skipped="1" time="1.513">
    <testcase name="import demo" time="0.008" />
    <testcase classname="tests/test_broken.py" name="test_broken" time="0.001" file="tests/test_broken.py" line="2">
      <failure message="Failed: wrong sum">Failed: wrong sum

wrong sum</failure>
    </testcase>
    <testcase classname="tests/test_flaky.py" name="test_flaky" time="0.001" file="tests/test_flaky.py" line="2">
      <flakyFailure message="Failed: cold start">Failed: cold start

cold start</flakyFailure>
    </testcase>
    <testcase classname="tests/test_gpu.py" name="test_gpu" time="0.001" file="tests/test_gpu.py" line="2">
      <skipped message="needs a GPU">needs a GPU</skipped>
    </testcase>
    <testcase classname="tests/test_slow.py" name="test_slow" time="1.502" file="tests/test_slow.py" line="2" />
  </testsuite>
</testsuites>
