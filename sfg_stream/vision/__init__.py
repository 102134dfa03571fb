"""Plain functions on arrays.

x runs right and y down, with pixel centres at integers. For a tangent (tx, ty), left is (ty, -tx): the left of
someone travelling along the contour as seen on screen. Evidence is in log-odds, positive for the left side.
"""
