-- Argo CD's health check for a ControlPlane. It is Healthy only once the masters are as the spec asks.
local status = obj.status or {}
local change = status.change or {}

if change.generation ~= obj.metadata.generation then
  return {status = "Progressing", message = "quorate has not seen this spec yet."}
end

for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Stalled" and condition.status == "True" then
    return {status = "Degraded", message = condition.message}
  end
end

if change.state == "Done" then
  return {status = "Healthy", message = change.message}
end
-- Only a person ends these. Any other wait, as for a window, ends by itself.
local held = {Paused = true, RolloutPaused = true, OnDelete = true}
if change.state == "Pending" and held[change.reason] then
  return {status = "Suspended", message = change.message}
end
return {status = "Progressing", message = change.message}
