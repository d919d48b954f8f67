<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="reffluid conform: reference" tests="5" failures="0" errors="0" skipped="0" time="0.095">
    <testcase classname="op.adam" name="op/adam/float32/forward" time="0.073" />
    <testcase classname="op.mul" name="op/mul/rejects/depths_differ" time="0.002" />
    <testcase classname="op.sequence_pool" name="op/sequence_pool/float64/gradient" time="0.002" />
    <testcase classname="op.tanh" name="op/tanh/float32/forward" time="0.001" />
    <testcase classname="program" name="program/while" time="0.011" />
  </testsuite>
</testsuites>
