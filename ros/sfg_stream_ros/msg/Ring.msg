# A closed line in pixels, as u0, v0, u1, v1 and so on. The last point joins the first.
float32[] points
