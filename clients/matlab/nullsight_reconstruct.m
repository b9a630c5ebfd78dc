function [result, report] = nullsight_reconstruct(measurement, operator, method)
%NULLSIGHT_RECONSTRUCT Reconstruct an array on a nullsight server.
%   setenv('NULLSIGHT_URL', 'http://gpu-server:8000'); setenv('NULLSIGHT_KEY', '...');
%   [result, report] = nullsight_reconstruct(frame, 'scope-60x');
%   result = nullsight_reconstruct(frame, '{"kind": "blur", "sigma": 1.5}', 'tv');
%
%   OPERATOR is a stored name, or a spec as JSON. It needs curl, which comes with Windows 10 and later.
%   It has been run in GNU Octave 7.3 on Linux, and not in MATLAB.

if nargin < 3, method = 'auto'; end
if isempty(getenv('NULLSIGHT_URL')) || isempty(getenv('NULLSIGHT_KEY'))
    error('nullsight:setup', 'Set NULLSIGHT_URL and NULLSIGHT_KEY with setenv.');
end
folder = tempname;
mkdir(folder);
if isunix, system(['chmod 700 "' folder '"']); end  % the key is written there
cleanup = onCleanup(@() remove(folder));

upload = fullfile(folder, 'measurement.mat');
save(upload, 'measurement', '-v7');
fields = {'form', ['measurement=@' upload]; 'form-string', ['operator=' char(operator)]; ...
          'form-string', ['method=' char(method)]};
job = jsondecode(fileread(call(folder, 'reconstructions', fields)));
while any(strcmp(job.status, {'queued', 'running'}))
    job = jsondecode(fileread(call(folder, ['jobs/' job.id], {})));
end
report = jsondecode(fileread(call(folder, ['jobs/' job.id '/report'], {})));
saved = load(call(folder, ['jobs/' job.id '/result?format=mat'], {}), '-mat');
result = saved.image;
end

function reply = call(folder, route, fields)
% curl reads its options from a file, so neither the key nor a name passes through a shell.
reply = fullfile(folder, 'reply.dat');
options = [{'url', [regexprep(getenv('NULLSIGHT_URL'), '/$', '') '/v1/' route]; 'output', reply; ...
            'header', ['Authorization: Bearer ' getenv('NULLSIGHT_KEY')]; 'header', 'Prefer: wait=30'; ...
            'write-out', '%{http_code}'}; fields];
config = fullfile(folder, 'options.txt');
file = fopen(config, 'w', 'native', 'utf-8');
for row = 1:size(options, 1)
    value = strrep(strrep(strrep(options{row, 2}, '\', '\\'), '"', '\"'), char(10), '\n');
    fprintf(file, '%s = "%s"\n', options{row, 1}, value);
end
fclose(file);
[failed, status] = system(['curl --silent --show-error --config "' config '" 2>&1']);
if failed, error('nullsight:curl', '%s', status); end
if str2double(status) >= 300, error('nullsight:refused', '%s', fileread(reply)); end
end

function remove(folder)
delete(fullfile(folder, '*.*'));
rmdir(folder);
end
